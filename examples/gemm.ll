; ModuleID = '<stdin>'
source_filename = "gemm.cl"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@gemm.lds = internal unnamed_addr addrspace(3) global [2 x [768 x <16 x half>]] undef, align 32

; Function Attrs: convergent nofree norecurse nounwind
define protected amdgpu_kernel void @gemm(ptr addrspace(1) noundef readonly align 32 captures(none) %0, ptr addrspace(1) noundef writeonly align 32 captures(none) %1, float noundef %2, i32 noundef %3) local_unnamed_addr #0 !kernel_arg_addr_space !8 !kernel_arg_access_qual !9 !kernel_arg_type !10 !kernel_arg_base_type !11 !kernel_arg_type_qual !12 !reqd_work_group_size !13 {
  %5 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %6 = zext nneg i32 %5 to i64
  %7 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %0, i64 %6
  %8 = load <16 x half>, ptr addrspace(1) %7, align 32, !tbaa !14, !amdgpu.noclobber !15
  %9 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) @gemm.lds, i32 %5
  store <16 x half> %8, ptr addrspace(3) %9, align 32, !tbaa !14
  %10 = add nuw nsw i32 %5, 128
  %11 = zext nneg i32 %10 to i64
  %12 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %0, i64 %11
  %13 = load <16 x half>, ptr addrspace(1) %12, align 32, !tbaa !14, !amdgpu.noclobber !15
  %14 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) @gemm.lds, i32 %10
  store <16 x half> %13, ptr addrspace(3) %14, align 32, !tbaa !14
  %15 = add nuw nsw i32 %5, 256
  %16 = zext nneg i32 %15 to i64
  %17 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %0, i64 %16
  %18 = load <16 x half>, ptr addrspace(1) %17, align 32, !tbaa !14, !amdgpu.noclobber !15
  %19 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) @gemm.lds, i32 %15
  store <16 x half> %18, ptr addrspace(3) %19, align 32, !tbaa !14
  %20 = add nuw nsw i32 %5, 384
  %21 = zext nneg i32 %20 to i64
  %22 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %0, i64 %21
  %23 = load <16 x half>, ptr addrspace(1) %22, align 32, !tbaa !14, !amdgpu.noclobber !15
  %24 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) @gemm.lds, i32 %20
  store <16 x half> %23, ptr addrspace(3) %24, align 32, !tbaa !14
  %25 = add nuw nsw i32 %5, 512
  %26 = zext nneg i32 %25 to i64
  %27 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %0, i64 %26
  %28 = load <16 x half>, ptr addrspace(1) %27, align 32, !tbaa !14, !amdgpu.noclobber !15
  %29 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) @gemm.lds, i32 %25
  store <16 x half> %28, ptr addrspace(3) %29, align 32, !tbaa !14
  %30 = add nuw nsw i32 %5, 640
  %31 = zext nneg i32 %30 to i64
  %32 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %0, i64 %31
  %33 = load <16 x half>, ptr addrspace(1) %32, align 32, !tbaa !14, !amdgpu.noclobber !15
  %34 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) @gemm.lds, i32 %30
  store <16 x half> %33, ptr addrspace(3) %34, align 32, !tbaa !14
  %35 = and i32 %5, 31
  %36 = icmp sgt i32 %3, 0
  br i1 %36, label %37, label %41

37:                                               ; preds = %4
  %38 = shl nuw nsw i32 %5, 2
  %39 = and i32 %38, 3840
  %40 = and i32 %38, 128
  br label %160

41:                                               ; preds = %160, %4
  %42 = phi <8 x float> [ zeroinitializer, %4 ], [ %255, %160 ]
  %43 = phi <8 x float> [ zeroinitializer, %4 ], [ %254, %160 ]
  %44 = phi <8 x float> [ zeroinitializer, %4 ], [ %253, %160 ]
  %45 = phi <8 x float> [ zeroinitializer, %4 ], [ %252, %160 ]
  %46 = phi <8 x float> [ zeroinitializer, %4 ], [ %249, %160 ]
  %47 = phi <8 x float> [ zeroinitializer, %4 ], [ %248, %160 ]
  %48 = phi <8 x float> [ zeroinitializer, %4 ], [ %247, %160 ]
  %49 = phi <8 x float> [ zeroinitializer, %4 ], [ %246, %160 ]
  %50 = phi <8 x float> [ zeroinitializer, %4 ], [ %243, %160 ]
  %51 = phi <8 x float> [ zeroinitializer, %4 ], [ %242, %160 ]
  %52 = phi <8 x float> [ zeroinitializer, %4 ], [ %241, %160 ]
  %53 = phi <8 x float> [ zeroinitializer, %4 ], [ %240, %160 ]
  %54 = phi <8 x float> [ zeroinitializer, %4 ], [ %237, %160 ]
  %55 = phi <8 x float> [ zeroinitializer, %4 ], [ %236, %160 ]
  %56 = phi <8 x float> [ zeroinitializer, %4 ], [ %235, %160 ]
  %57 = phi <8 x float> [ zeroinitializer, %4 ], [ %234, %160 ]
  %58 = phi <8 x float> [ zeroinitializer, %4 ], [ %231, %160 ]
  %59 = phi <8 x float> [ zeroinitializer, %4 ], [ %230, %160 ]
  %60 = phi <8 x float> [ zeroinitializer, %4 ], [ %229, %160 ]
  %61 = phi <8 x float> [ zeroinitializer, %4 ], [ %228, %160 ]
  %62 = phi <8 x float> [ zeroinitializer, %4 ], [ %225, %160 ]
  %63 = phi <8 x float> [ zeroinitializer, %4 ], [ %224, %160 ]
  %64 = phi <8 x float> [ zeroinitializer, %4 ], [ %223, %160 ]
  %65 = phi <8 x float> [ zeroinitializer, %4 ], [ %222, %160 ]
  %66 = phi <8 x float> [ zeroinitializer, %4 ], [ %219, %160 ]
  %67 = phi <8 x float> [ zeroinitializer, %4 ], [ %218, %160 ]
  %68 = phi <8 x float> [ zeroinitializer, %4 ], [ %217, %160 ]
  %69 = phi <8 x float> [ zeroinitializer, %4 ], [ %216, %160 ]
  %70 = phi <8 x float> [ zeroinitializer, %4 ], [ %213, %160 ]
  %71 = phi <8 x float> [ zeroinitializer, %4 ], [ %210, %160 ]
  %72 = phi <8 x float> [ zeroinitializer, %4 ], [ %207, %160 ]
  %73 = phi <8 x float> [ zeroinitializer, %4 ], [ %204, %160 ]
  %74 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %6
  store <8 x float> %73, ptr addrspace(1) %74, align 32, !tbaa !14
  %75 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %11
  store <8 x float> %72, ptr addrspace(1) %75, align 32, !tbaa !14
  %76 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %16
  store <8 x float> %71, ptr addrspace(1) %76, align 32, !tbaa !14
  %77 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %21
  store <8 x float> %70, ptr addrspace(1) %77, align 32, !tbaa !14
  %78 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %26
  store <8 x float> %69, ptr addrspace(1) %78, align 32, !tbaa !14
  %79 = zext nneg i32 %5 to i64
  %80 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %79
  %81 = getelementptr inbounds nuw i8, ptr addrspace(1) %80, i64 20480
  store <8 x float> %68, ptr addrspace(1) %81, align 32, !tbaa !14
  %82 = zext nneg i32 %5 to i64
  %83 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %82
  %84 = getelementptr inbounds nuw i8, ptr addrspace(1) %83, i64 24576
  store <8 x float> %67, ptr addrspace(1) %84, align 32, !tbaa !14
  %85 = zext nneg i32 %5 to i64
  %86 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %85
  %87 = getelementptr inbounds nuw i8, ptr addrspace(1) %86, i64 28672
  store <8 x float> %66, ptr addrspace(1) %87, align 32, !tbaa !14
  %88 = zext nneg i32 %5 to i64
  %89 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %88
  %90 = getelementptr inbounds nuw i8, ptr addrspace(1) %89, i64 32768
  store <8 x float> %65, ptr addrspace(1) %90, align 32, !tbaa !14
  %91 = zext nneg i32 %5 to i64
  %92 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %91
  %93 = getelementptr inbounds nuw i8, ptr addrspace(1) %92, i64 36864
  store <8 x float> %64, ptr addrspace(1) %93, align 32, !tbaa !14
  %94 = zext nneg i32 %5 to i64
  %95 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %94
  %96 = getelementptr inbounds nuw i8, ptr addrspace(1) %95, i64 40960
  store <8 x float> %63, ptr addrspace(1) %96, align 32, !tbaa !14
  %97 = zext nneg i32 %5 to i64
  %98 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %97
  %99 = getelementptr inbounds nuw i8, ptr addrspace(1) %98, i64 45056
  store <8 x float> %62, ptr addrspace(1) %99, align 32, !tbaa !14
  %100 = zext nneg i32 %5 to i64
  %101 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %100
  %102 = getelementptr inbounds nuw i8, ptr addrspace(1) %101, i64 49152
  store <8 x float> %61, ptr addrspace(1) %102, align 32, !tbaa !14
  %103 = zext nneg i32 %5 to i64
  %104 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %103
  %105 = getelementptr inbounds nuw i8, ptr addrspace(1) %104, i64 53248
  store <8 x float> %60, ptr addrspace(1) %105, align 32, !tbaa !14
  %106 = zext nneg i32 %5 to i64
  %107 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %106
  %108 = getelementptr inbounds nuw i8, ptr addrspace(1) %107, i64 57344
  store <8 x float> %59, ptr addrspace(1) %108, align 32, !tbaa !14
  %109 = zext nneg i32 %5 to i64
  %110 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %109
  %111 = getelementptr inbounds nuw i8, ptr addrspace(1) %110, i64 61440
  store <8 x float> %58, ptr addrspace(1) %111, align 32, !tbaa !14
  %112 = zext nneg i32 %5 to i64
  %113 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %112
  %114 = getelementptr inbounds nuw i8, ptr addrspace(1) %113, i64 65536
  store <8 x float> %57, ptr addrspace(1) %114, align 32, !tbaa !14
  %115 = zext nneg i32 %5 to i64
  %116 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %115
  %117 = getelementptr inbounds nuw i8, ptr addrspace(1) %116, i64 69632
  store <8 x float> %56, ptr addrspace(1) %117, align 32, !tbaa !14
  %118 = zext nneg i32 %5 to i64
  %119 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %118
  %120 = getelementptr inbounds nuw i8, ptr addrspace(1) %119, i64 73728
  store <8 x float> %55, ptr addrspace(1) %120, align 32, !tbaa !14
  %121 = zext nneg i32 %5 to i64
  %122 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %121
  %123 = getelementptr inbounds nuw i8, ptr addrspace(1) %122, i64 77824
  store <8 x float> %54, ptr addrspace(1) %123, align 32, !tbaa !14
  %124 = zext nneg i32 %5 to i64
  %125 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %124
  %126 = getelementptr inbounds nuw i8, ptr addrspace(1) %125, i64 81920
  store <8 x float> %53, ptr addrspace(1) %126, align 32, !tbaa !14
  %127 = zext nneg i32 %5 to i64
  %128 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %127
  %129 = getelementptr inbounds nuw i8, ptr addrspace(1) %128, i64 86016
  store <8 x float> %52, ptr addrspace(1) %129, align 32, !tbaa !14
  %130 = zext nneg i32 %5 to i64
  %131 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %130
  %132 = getelementptr inbounds nuw i8, ptr addrspace(1) %131, i64 90112
  store <8 x float> %51, ptr addrspace(1) %132, align 32, !tbaa !14
  %133 = zext nneg i32 %5 to i64
  %134 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %133
  %135 = getelementptr inbounds nuw i8, ptr addrspace(1) %134, i64 94208
  store <8 x float> %50, ptr addrspace(1) %135, align 32, !tbaa !14
  %136 = zext nneg i32 %5 to i64
  %137 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %136
  %138 = getelementptr inbounds nuw i8, ptr addrspace(1) %137, i64 98304
  store <8 x float> %49, ptr addrspace(1) %138, align 32, !tbaa !14
  %139 = zext nneg i32 %5 to i64
  %140 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %139
  %141 = getelementptr inbounds nuw i8, ptr addrspace(1) %140, i64 102400
  store <8 x float> %48, ptr addrspace(1) %141, align 32, !tbaa !14
  %142 = zext nneg i32 %5 to i64
  %143 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %142
  %144 = getelementptr inbounds nuw i8, ptr addrspace(1) %143, i64 106496
  store <8 x float> %47, ptr addrspace(1) %144, align 32, !tbaa !14
  %145 = zext nneg i32 %5 to i64
  %146 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %145
  %147 = getelementptr inbounds nuw i8, ptr addrspace(1) %146, i64 110592
  store <8 x float> %46, ptr addrspace(1) %147, align 32, !tbaa !14
  %148 = zext nneg i32 %5 to i64
  %149 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %148
  %150 = getelementptr inbounds nuw i8, ptr addrspace(1) %149, i64 114688
  store <8 x float> %45, ptr addrspace(1) %150, align 32, !tbaa !14
  %151 = zext nneg i32 %5 to i64
  %152 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %151
  %153 = getelementptr inbounds nuw i8, ptr addrspace(1) %152, i64 118784
  store <8 x float> %44, ptr addrspace(1) %153, align 32, !tbaa !14
  %154 = zext nneg i32 %5 to i64
  %155 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %154
  %156 = getelementptr inbounds nuw i8, ptr addrspace(1) %155, i64 122880
  store <8 x float> %43, ptr addrspace(1) %156, align 32, !tbaa !14
  %157 = zext nneg i32 %5 to i64
  %158 = getelementptr inbounds nuw <8 x float>, ptr addrspace(1) %1, i64 %157
  %159 = getelementptr inbounds nuw i8, ptr addrspace(1) %158, i64 126976
  store <8 x float> %42, ptr addrspace(1) %159, align 32, !tbaa !14
  ret void

160:                                              ; preds = %160, %37
  %161 = phi <8 x float> [ zeroinitializer, %37 ], [ %255, %160 ]
  %162 = phi <8 x float> [ zeroinitializer, %37 ], [ %254, %160 ]
  %163 = phi <8 x float> [ zeroinitializer, %37 ], [ %253, %160 ]
  %164 = phi <8 x float> [ zeroinitializer, %37 ], [ %252, %160 ]
  %165 = phi <8 x float> [ zeroinitializer, %37 ], [ %249, %160 ]
  %166 = phi <8 x float> [ zeroinitializer, %37 ], [ %248, %160 ]
  %167 = phi <8 x float> [ zeroinitializer, %37 ], [ %247, %160 ]
  %168 = phi <8 x float> [ zeroinitializer, %37 ], [ %246, %160 ]
  %169 = phi <8 x float> [ zeroinitializer, %37 ], [ %243, %160 ]
  %170 = phi <8 x float> [ zeroinitializer, %37 ], [ %242, %160 ]
  %171 = phi <8 x float> [ zeroinitializer, %37 ], [ %241, %160 ]
  %172 = phi <8 x float> [ zeroinitializer, %37 ], [ %240, %160 ]
  %173 = phi <8 x float> [ zeroinitializer, %37 ], [ %237, %160 ]
  %174 = phi <8 x float> [ zeroinitializer, %37 ], [ %236, %160 ]
  %175 = phi <8 x float> [ zeroinitializer, %37 ], [ %235, %160 ]
  %176 = phi <8 x float> [ zeroinitializer, %37 ], [ %234, %160 ]
  %177 = phi <8 x float> [ zeroinitializer, %37 ], [ %231, %160 ]
  %178 = phi <8 x float> [ zeroinitializer, %37 ], [ %230, %160 ]
  %179 = phi <8 x float> [ zeroinitializer, %37 ], [ %229, %160 ]
  %180 = phi <8 x float> [ zeroinitializer, %37 ], [ %228, %160 ]
  %181 = phi <8 x float> [ zeroinitializer, %37 ], [ %225, %160 ]
  %182 = phi <8 x float> [ zeroinitializer, %37 ], [ %224, %160 ]
  %183 = phi <8 x float> [ zeroinitializer, %37 ], [ %223, %160 ]
  %184 = phi <8 x float> [ zeroinitializer, %37 ], [ %222, %160 ]
  %185 = phi <8 x float> [ zeroinitializer, %37 ], [ %219, %160 ]
  %186 = phi <8 x float> [ zeroinitializer, %37 ], [ %218, %160 ]
  %187 = phi <8 x float> [ zeroinitializer, %37 ], [ %217, %160 ]
  %188 = phi <8 x float> [ zeroinitializer, %37 ], [ %216, %160 ]
  %189 = phi <8 x float> [ zeroinitializer, %37 ], [ %213, %160 ]
  %190 = phi <8 x float> [ zeroinitializer, %37 ], [ %210, %160 ]
  %191 = phi <8 x float> [ zeroinitializer, %37 ], [ %207, %160 ]
  %192 = phi <8 x float> [ zeroinitializer, %37 ], [ %204, %160 ]
  %193 = phi ptr addrspace(1) [ %0, %37 ], [ %256, %160 ]
  %194 = phi i32 [ 0, %37 ], [ %277, %160 ]
  fence syncscope("workgroup") release, !mmra !16
  tail call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !16
  %195 = and i32 %194, 1
  %196 = getelementptr inbounds nuw [768 x <16 x half>], ptr addrspace(3) @gemm.lds, i32 %195
  %197 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %196, i32 %39
  %198 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %197, i32 %35
  %199 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %196, i32 %40
  %200 = getelementptr inbounds nuw i8, ptr addrspace(3) %199, i32 16384
  %201 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %200, i32 %35
  %202 = load <16 x half>, ptr addrspace(3) %198, align 32, !tbaa !14
  %203 = load <16 x half>, ptr addrspace(3) %201, align 32, !tbaa !14
  %204 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %202, i1 false, <16 x half> %203, i16 0, <8 x float> %192, i1 false, i1 false)
  %205 = getelementptr inbounds nuw i8, ptr addrspace(3) %201, i32 1024
  %206 = load <16 x half>, ptr addrspace(3) %205, align 32, !tbaa !14
  %207 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %202, i1 false, <16 x half> %206, i16 0, <8 x float> %191, i1 false, i1 false)
  %208 = getelementptr inbounds nuw i8, ptr addrspace(3) %201, i32 2048
  %209 = load <16 x half>, ptr addrspace(3) %208, align 32, !tbaa !14
  %210 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %202, i1 false, <16 x half> %209, i16 0, <8 x float> %190, i1 false, i1 false)
  %211 = getelementptr inbounds nuw i8, ptr addrspace(3) %201, i32 3072
  %212 = load <16 x half>, ptr addrspace(3) %211, align 32, !tbaa !14
  %213 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %202, i1 false, <16 x half> %212, i16 0, <8 x float> %189, i1 false, i1 false)
  %214 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 1024
  %215 = load <16 x half>, ptr addrspace(3) %214, align 32, !tbaa !14
  %216 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %215, i1 false, <16 x half> %203, i16 0, <8 x float> %188, i1 false, i1 false)
  %217 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %215, i1 false, <16 x half> %206, i16 0, <8 x float> %187, i1 false, i1 false)
  %218 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %215, i1 false, <16 x half> %209, i16 0, <8 x float> %186, i1 false, i1 false)
  %219 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %215, i1 false, <16 x half> %212, i16 0, <8 x float> %185, i1 false, i1 false)
  %220 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 2048
  %221 = load <16 x half>, ptr addrspace(3) %220, align 32, !tbaa !14
  %222 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %221, i1 false, <16 x half> %203, i16 0, <8 x float> %184, i1 false, i1 false)
  %223 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %221, i1 false, <16 x half> %206, i16 0, <8 x float> %183, i1 false, i1 false)
  %224 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %221, i1 false, <16 x half> %209, i16 0, <8 x float> %182, i1 false, i1 false)
  %225 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %221, i1 false, <16 x half> %212, i16 0, <8 x float> %181, i1 false, i1 false)
  %226 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 3072
  %227 = load <16 x half>, ptr addrspace(3) %226, align 32, !tbaa !14
  %228 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %227, i1 false, <16 x half> %203, i16 0, <8 x float> %180, i1 false, i1 false)
  %229 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %227, i1 false, <16 x half> %206, i16 0, <8 x float> %179, i1 false, i1 false)
  %230 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %227, i1 false, <16 x half> %209, i16 0, <8 x float> %178, i1 false, i1 false)
  %231 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %227, i1 false, <16 x half> %212, i16 0, <8 x float> %177, i1 false, i1 false)
  %232 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 4096
  %233 = load <16 x half>, ptr addrspace(3) %232, align 32, !tbaa !14
  %234 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %233, i1 false, <16 x half> %203, i16 0, <8 x float> %176, i1 false, i1 false)
  %235 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %233, i1 false, <16 x half> %206, i16 0, <8 x float> %175, i1 false, i1 false)
  %236 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %233, i1 false, <16 x half> %209, i16 0, <8 x float> %174, i1 false, i1 false)
  %237 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %233, i1 false, <16 x half> %212, i16 0, <8 x float> %173, i1 false, i1 false)
  %238 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 5120
  %239 = load <16 x half>, ptr addrspace(3) %238, align 32, !tbaa !14
  %240 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %239, i1 false, <16 x half> %203, i16 0, <8 x float> %172, i1 false, i1 false)
  %241 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %239, i1 false, <16 x half> %206, i16 0, <8 x float> %171, i1 false, i1 false)
  %242 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %239, i1 false, <16 x half> %209, i16 0, <8 x float> %170, i1 false, i1 false)
  %243 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %239, i1 false, <16 x half> %212, i16 0, <8 x float> %169, i1 false, i1 false)
  %244 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 6144
  %245 = load <16 x half>, ptr addrspace(3) %244, align 32, !tbaa !14
  %246 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %245, i1 false, <16 x half> %203, i16 0, <8 x float> %168, i1 false, i1 false)
  %247 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %245, i1 false, <16 x half> %206, i16 0, <8 x float> %167, i1 false, i1 false)
  %248 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %245, i1 false, <16 x half> %209, i16 0, <8 x float> %166, i1 false, i1 false)
  %249 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %245, i1 false, <16 x half> %212, i16 0, <8 x float> %165, i1 false, i1 false)
  %250 = getelementptr inbounds nuw i8, ptr addrspace(3) %198, i32 7168
  %251 = load <16 x half>, ptr addrspace(3) %250, align 32, !tbaa !14
  %252 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %251, i1 false, <16 x half> %203, i16 0, <8 x float> %164, i1 false, i1 false)
  %253 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %251, i1 false, <16 x half> %206, i16 0, <8 x float> %163, i1 false, i1 false)
  %254 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %251, i1 false, <16 x half> %209, i16 0, <8 x float> %162, i1 false, i1 false)
  %255 = tail call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> %251, i1 false, <16 x half> %212, i16 0, <8 x float> %161, i1 false, i1 false)
  %256 = getelementptr inbounds nuw i8, ptr addrspace(1) %193, i64 24576
  %257 = xor i32 %195, 1
  %258 = getelementptr inbounds nuw [768 x <16 x half>], ptr addrspace(3) @gemm.lds, i32 %257
  %259 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %256, i64 %6
  %260 = load <16 x half>, ptr addrspace(1) %259, align 32, !tbaa !14
  %261 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %258, i32 %5
  store <16 x half> %260, ptr addrspace(3) %261, align 32, !tbaa !14
  %262 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %256, i64 %11
  %263 = load <16 x half>, ptr addrspace(1) %262, align 32, !tbaa !14
  %264 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %258, i32 %10
  store <16 x half> %263, ptr addrspace(3) %264, align 32, !tbaa !14
  %265 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %256, i64 %16
  %266 = load <16 x half>, ptr addrspace(1) %265, align 32, !tbaa !14
  %267 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %258, i32 %15
  store <16 x half> %266, ptr addrspace(3) %267, align 32, !tbaa !14
  %268 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %256, i64 %21
  %269 = load <16 x half>, ptr addrspace(1) %268, align 32, !tbaa !14
  %270 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %258, i32 %20
  store <16 x half> %269, ptr addrspace(3) %270, align 32, !tbaa !14
  %271 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %256, i64 %26
  %272 = load <16 x half>, ptr addrspace(1) %271, align 32, !tbaa !14
  %273 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %258, i32 %25
  store <16 x half> %272, ptr addrspace(3) %273, align 32, !tbaa !14
  %274 = getelementptr inbounds nuw <16 x half>, ptr addrspace(1) %256, i64 %31
  %275 = load <16 x half>, ptr addrspace(1) %274, align 32, !tbaa !14
  %276 = getelementptr inbounds nuw <16 x half>, ptr addrspace(3) %258, i32 %30
  store <16 x half> %275, ptr addrspace(3) %276, align 32, !tbaa !14
  %277 = add nuw nsw i32 %194, 1
  %278 = icmp eq i32 %277, %3
  br i1 %278, label %41, label %160, !llvm.loop !17
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #1

; Function Attrs: convergent nocallback nofree nounwind willreturn
declare void @llvm.amdgcn.s.barrier() #2

; Function Attrs: convergent nocallback nofree nounwind willreturn memory(none)
declare <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 immarg, <16 x half>, i1 immarg, <16 x half>, i16 immarg, <8 x float>, i1 immarg, i1 immarg) #3

attributes #0 = { convergent nofree norecurse nounwind "amdgpu-cluster-dims"="0,0,0" "amdgpu-flat-work-group-size"="128,128" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1250" "target-features"="+16-bit-insts,+add-min-max-insts,+ashr-pk-insts,+atomic-buffer-global-pk-add-f16-insts,+atomic-buffer-pk-add-bf16-inst,+atomic-ds-pk-add-16-insts,+atomic-fadd-rtn-insts,+atomic-flat-pk-add-16-insts,+atomic-fmin-fmax-global-f32,+atomic-fmin-fmax-global-f64,+atomic-global-pk-add-bf16-inst,+bf16-cvt-insts,+bf16-pk-insts,+bf16-trans-insts,+bitop3-insts,+ci-insts,+clusters,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot7-insts,+dot8-insts,+dpp,+fp8-conversion-insts,+fp8e5m3-insts,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx12-insts,+gfx1250-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+mcast-load-insts,+permlane16-swap,+pk-add-min-max-insts,+prng-inst,+qsad-insts,+s-wakeup-barrier-inst,+sad-insts,+setprio-inc-wg-inst,+tanh-insts,+tensor-cvt-lut-insts,+transpose-load-f4f6-insts,+vmem-pref-insts,+wavefrontsize32" "uniform-work-group-size"="false" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { convergent nocallback nofree nounwind willreturn }
attributes #3 = { convergent nocallback nofree nounwind willreturn memory(none) }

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
!11 = !{!"_Float16 __attribute__((ext_vector_type(16)))*", !"float __attribute__((ext_vector_type(8)))*", !"float", !"int"}
!12 = !{!"const", !"", !"", !""}
!13 = !{i32 128, i32 1, i32 1}
!14 = !{!6, !6, i64 0}
!15 = !{}
!16 = !{!"amdgpu-synchronize-as", !"local"}
!17 = distinct !{!17, !18}
!18 = !{!"llvm.loop.unroll.disable"}
