; ModuleID = '<stdin>'
source_filename = "gemm.cl"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@gemm.lds = internal unnamed_addr addrspace(3) global [2 x [256 x <8 x half>]] undef, align 16

; Function Attrs: convergent nofree norecurse nounwind
define protected amdgpu_kernel void @gemm(ptr addrspace(1) noundef readonly align 16 captures(none) %0, ptr addrspace(1) noundef writeonly align 64 captures(none) %1, float noundef %2, i32 noundef %3) local_unnamed_addr #0 !kernel_arg_addr_space !8 !kernel_arg_access_qual !9 !kernel_arg_type !10 !kernel_arg_base_type !11 !kernel_arg_type_qual !12 !reqd_work_group_size !13 {
  %5 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %6 = zext nneg i32 %5 to i64
  %7 = getelementptr inbounds nuw <8 x half>, ptr addrspace(1) %0, i64 %6
  %8 = load <8 x half>, ptr addrspace(1) %7, align 16, !tbaa !14, !amdgpu.noclobber !15
  %9 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) @gemm.lds, i32 %5
  store <8 x half> %8, ptr addrspace(3) %9, align 16, !tbaa !14
  %10 = add nuw nsw i32 %5, 128
  %11 = zext nneg i32 %10 to i64
  %12 = getelementptr inbounds nuw <8 x half>, ptr addrspace(1) %0, i64 %11
  %13 = load <8 x half>, ptr addrspace(1) %12, align 16, !tbaa !14, !amdgpu.noclobber !15
  %14 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) @gemm.lds, i32 %10
  store <8 x half> %13, ptr addrspace(3) %14, align 16, !tbaa !14
  %15 = and i32 %5, 31
  %16 = icmp sgt i32 %3, 0
  br i1 %16, label %17, label %23

17:                                               ; preds = %4
  %18 = and i32 %5, 960
  %19 = shl nuw nsw i32 %5, 1
  %20 = and i32 %19, 64
  %21 = insertelement <16 x float> poison, float %2, i64 0
  %22 = shufflevector <16 x float> %21, <16 x float> poison, <16 x i32> zeroinitializer
  br label %36

23:                                               ; preds = %36, %4
  %24 = phi <16 x float> [ zeroinitializer, %4 ], [ %63, %36 ]
  %25 = phi <16 x float> [ zeroinitializer, %4 ], [ %61, %36 ]
  %26 = phi <16 x float> [ zeroinitializer, %4 ], [ %57, %36 ]
  %27 = phi <16 x float> [ zeroinitializer, %4 ], [ %53, %36 ]
  %28 = getelementptr inbounds nuw <16 x float>, ptr addrspace(1) %1, i64 %6
  store <16 x float> %27, ptr addrspace(1) %28, align 64, !tbaa !14
  %29 = getelementptr inbounds nuw <16 x float>, ptr addrspace(1) %1, i64 %11
  store <16 x float> %26, ptr addrspace(1) %29, align 64, !tbaa !14
  %30 = zext nneg i32 %5 to i64
  %31 = getelementptr inbounds nuw <16 x float>, ptr addrspace(1) %1, i64 %30
  %32 = getelementptr inbounds nuw i8, ptr addrspace(1) %31, i64 16384
  store <16 x float> %25, ptr addrspace(1) %32, align 64, !tbaa !14
  %33 = zext nneg i32 %5 to i64
  %34 = getelementptr inbounds nuw <16 x float>, ptr addrspace(1) %1, i64 %33
  %35 = getelementptr inbounds nuw i8, ptr addrspace(1) %34, i64 24576
  store <16 x float> %24, ptr addrspace(1) %35, align 64, !tbaa !14
  ret void

36:                                               ; preds = %36, %17
  %37 = phi <16 x float> [ zeroinitializer, %17 ], [ %63, %36 ]
  %38 = phi <16 x float> [ zeroinitializer, %17 ], [ %61, %36 ]
  %39 = phi <16 x float> [ zeroinitializer, %17 ], [ %57, %36 ]
  %40 = phi <16 x float> [ zeroinitializer, %17 ], [ %53, %36 ]
  %41 = phi ptr addrspace(1) [ %0, %17 ], [ %64, %36 ]
  %42 = phi i32 [ 0, %17 ], [ %73, %36 ]
  fence syncscope("workgroup") release, !mmra !16
  tail call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !16
  %43 = and i32 %42, 1
  %44 = getelementptr inbounds nuw [256 x <8 x half>], ptr addrspace(3) @gemm.lds, i32 %43
  %45 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) %44, i32 %18
  %46 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) %45, i32 %15
  %47 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) %44, i32 %20
  %48 = getelementptr inbounds nuw i8, ptr addrspace(3) %47, i32 2048
  %49 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) %48, i32 %15
  %50 = load <8 x half>, ptr addrspace(3) %46, align 16, !tbaa !14
  %51 = load <8 x half>, ptr addrspace(3) %49, align 16, !tbaa !14
  %52 = fmul <16 x float> %22, %40
  %53 = tail call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %50, <8 x half> %51, <16 x float> %52, i32 0, i32 0, i32 0)
  %54 = getelementptr inbounds nuw i8, ptr addrspace(3) %49, i32 512
  %55 = load <8 x half>, ptr addrspace(3) %54, align 16, !tbaa !14
  %56 = fmul <16 x float> %22, %39
  %57 = tail call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %50, <8 x half> %55, <16 x float> %56, i32 0, i32 0, i32 0)
  %58 = getelementptr inbounds nuw i8, ptr addrspace(3) %46, i32 512
  %59 = load <8 x half>, ptr addrspace(3) %58, align 16, !tbaa !14
  %60 = fmul <16 x float> %22, %38
  %61 = tail call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %59, <8 x half> %51, <16 x float> %60, i32 0, i32 0, i32 0)
  %62 = fmul <16 x float> %22, %37
  %63 = tail call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %59, <8 x half> %55, <16 x float> %62, i32 0, i32 0, i32 0)
  %64 = getelementptr inbounds nuw i8, ptr addrspace(1) %41, i64 4096
  %65 = xor i32 %43, 1
  %66 = getelementptr inbounds nuw [256 x <8 x half>], ptr addrspace(3) @gemm.lds, i32 %65
  %67 = getelementptr inbounds nuw <8 x half>, ptr addrspace(1) %64, i64 %6
  %68 = load <8 x half>, ptr addrspace(1) %67, align 16, !tbaa !14
  %69 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) %66, i32 %5
  store <8 x half> %68, ptr addrspace(3) %69, align 16, !tbaa !14
  %70 = getelementptr inbounds nuw <8 x half>, ptr addrspace(1) %64, i64 %11
  %71 = load <8 x half>, ptr addrspace(1) %70, align 16, !tbaa !14
  %72 = getelementptr inbounds nuw <8 x half>, ptr addrspace(3) %66, i32 %10
  store <8 x half> %71, ptr addrspace(3) %72, align 16, !tbaa !14
  %73 = add nuw nsw i32 %42, 1
  %74 = icmp eq i32 %73, %3
  br i1 %74, label %23, label %36, !llvm.loop !17
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #1

; Function Attrs: convergent nocallback nofree nounwind willreturn
declare void @llvm.amdgcn.s.barrier() #2

; Function Attrs: convergent nocallback nocreateundeforpoison nofree nosync nounwind willreturn memory(none)
declare <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half>, <8 x half>, <16 x float>, i32 immarg, i32 immarg, i32 immarg) #3

attributes #0 = { convergent nofree norecurse nounwind "amdgpu-agpr-alloc"="0" "amdgpu-flat-work-group-size"="128,128" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx950" "target-features"="+16-bit-insts,+ashr-pk-insts,+atomic-buffer-global-pk-add-f16-insts,+atomic-buffer-pk-add-bf16-inst,+atomic-ds-pk-add-16-insts,+atomic-fadd-rtn-insts,+atomic-flat-pk-add-16-insts,+atomic-fmin-fmax-global-f64,+atomic-global-pk-add-bf16-inst,+bf8-cvt-scale-insts,+bitop3-insts,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot12-insts,+dot13-insts,+dot2-insts,+dot3-insts,+dot4-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+f16bf16-to-fp6bf6-cvt-scale-insts,+f32-to-f16bf16-cvt-sr-insts,+fp4-cvt-scale-insts,+fp6bf6-cvt-scale-insts,+fp8-conversion-insts,+fp8-cvt-scale-insts,+fp8-insts,+gfx8-insts,+gfx9-insts,+gfx90a-insts,+gfx940-insts,+gfx950-insts,+lerp-inst,+mai-insts,+permlane16-swap,+permlane32-swap,+prng-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="false" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { convergent nocallback nofree nounwind willreturn }
attributes #3 = { convergent nocallback nocreateundeforpoison nofree nosync nounwind willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2}
!opencl.ocl.version = !{!3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{i32 2, i32 0}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{i32 1, i32 1, i32 0, i32 0}
!9 = !{!"none", !"none", !"none", !"none"}
!10 = !{!"fragment*", !"tile*", !"float", !"int"}
!11 = !{!"_Float16 __attribute__((ext_vector_type(8)))*", !"float __attribute__((ext_vector_type(16)))*", !"float", !"int"}
!12 = !{!"const", !"", !"", !""}
!13 = !{i32 128, i32 1, i32 1}
!14 = !{!6, !6, i64 0}
!15 = !{}
!16 = !{!"amdgpu-synchronize-as", !"local"}
!17 = distinct !{!17, !18}
!18 = !{!"llvm.loop.unroll.disable"}
