"""The corpus's instances of the Triton kernels, and how to compile one with no GPU."""

from typing import NamedTuple

import triton
import triton_kernels
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TYPES = {"f16": "fp16", "bf16": "bf16", "fp8": "fp8e4nv", "bf8": "fp8e5"}


class Config(NamedTuple):
    name: str
    kernel: triton.JITFunction
    signature: dict
    constants: dict
    warps: int
    stages: int

    def compile(self, cpu):
        """As a launch would, given aligned arguments and tensors below 2 GiB."""
        facts = {}
        for place, argument in enumerate(self.kernel.arg_names):
            kind = self.signature.get(argument, "")
            if kind.startswith("*"):
                facts[(place,)] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
            elif kind == "i32":
                facts[(place,)] = [["tt.divisibility", 16]]
        signature = {**self.signature, **dict.fromkeys(self.constants, "constexpr")}
        return triton.compile(
            ASTSource(self.kernel, signature, self.constants, facts),
            target=GPUTarget("hip", cpu, 32 if cpu == "gfx1250" else 64),
            options={"num_warps": self.warps, "num_stages": self.stages, "enable_fp_fusion": True},
        )


def gemm(ty, m, n, depth, warps, stages, rowmajor=False, epilogue="none", tag=""):
    out = "*fp16" if ty == "f16" else "*bf16"
    sig = {
        "A": "*" + TYPES[ty],
        "B": "*" + TYPES[ty],
        "C": out,
        "Bias": "*fp32",
        "K": "i32",
        "lda": "i32",
        "ldb": "i32",
        "ldc": "i32",
        "alpha": "fp32",
    }
    name = f"gemm_{ty}_{m}x{n}x{depth}_w{warps}_s{stages}" + ("_nn" if rowmajor else "")
    name += "" if epilogue == "none" else "_" + epilogue
    return Config(
        name + tag,
        triton_kernels.gemm,
        sig,
        {"TM": m, "TN": n, "TK": depth, "B_ROWMAJOR": rowmajor, "EPILOGUE": epilogue},
        warps,
        stages,
    )


def blockscale(ty, m, n, depth, warps, stages):
    sig = {
        "A": "*" + TYPES[ty],
        "B": "*" + TYPES[ty],
        "C": "*bf16",
        "SA": "*fp32",
        "SB": "*fp32",
        "K": "i32",
        "lda": "i32",
        "ldb": "i32",
        "ldc": "i32",
        "M": "i32",
    }
    return Config(
        f"blockscale_{ty}_{m}x{n}x{depth}_w{warps}_s{stages}",
        triton_kernels.gemm_blockscale,
        sig,
        {"TM": m, "TN": n, "TK": depth},
        warps,
        stages,
    )


def gated(ty, m, n, depth, warps, stages):
    p = "*" + TYPES[ty]
    sig = {"A": p, "G": p, "U": p, "C": p, "K": "i32", "lda": "i32", "ldb": "i32", "ldc": "i32"}
    return Config(
        f"gated_{ty}_{m}x{n}x{depth}_w{warps}_s{stages}",
        triton_kernels.gemm_gated,
        sig,
        {"TM": m, "TN": n, "TK": depth},
        warps,
        stages,
    )


def attn(ty, tq, ts, d, warps, stages, causal=False, tag=""):
    p = "*" + TYPES[ty]
    sig = {"Q": p, "Kp": p, "V": p, "Out": p, "S": "i32", "log2_scale": "fp32"}
    name = f"attn_{ty}_{tq}x{ts}_d{d}_w{warps}_s{stages}" + ("_causal" if causal else "") + tag
    return Config(
        name,
        triton_kernels.attention,
        sig,
        {"TQ": tq, "TS": ts, "D": d, "CAUSAL": causal},
        warps,
        stages,
    )


CONFIGS = {
    "gfx1250": [
        gemm("f16", 256, 128, 64, 4, 2),
        gemm("bf16", 256, 256, 32, 4, 2),
        gemm("fp8", 256, 128, 128, 4, 2),
        gemm("f16", 256, 256, 64, 4, 2),
        gemm("f16", 256, 256, 64, 8, 2, rowmajor=True),
        gemm("bf16", 128, 256, 64, 4, 3, epilogue="relu"),
        gemm("bf16", 128, 128, 128, 4, 2),
        gemm("f16", 128, 128, 64, 2, 1),
        gemm("fp8", 256, 256, 128, 4, 2),
        gemm("bf8", 256, 256, 64, 8, 3),
        gated("bf16", 128, 128, 64, 4, 2),
        blockscale("fp8", 128, 128, 128, 4, 2),
        gemm("f16", 64, 64, 128, 4, 2),
        gemm("f16", 128, 128, 32, 4, 2, tag="_dbg"),
        gemm("f16", 256, 256, 32, 2, 2, tag="_spill"),
        attn("f16", 128, 64, 128, 4, 2),
        attn("bf16", 128, 128, 128, 4, 2, causal=True),
        attn("f16", 64, 64, 64, 4, 1),
    ],
    "gfx950": [
        attn("f16", 128, 64, 128, 4, 2),
        attn("bf16", 256, 64, 128, 8, 2, causal=True),
        attn("bf16", 128, 64, 64, 4, 1),
        attn("f16", 128, 32, 64, 4, 1, tag="_dbg"),
        blockscale("fp8", 128, 128, 128, 4, 2),
        blockscale("bf16", 128, 128, 64, 4, 2),
        gemm("f16", 128, 128, 64, 4, 2, epilogue="hardswish"),
        gated("bf16", 128, 64, 64, 4, 2),
    ],
}
