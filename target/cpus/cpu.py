"""What tells one CPU from another. Code asks for a field here, and never compares CPU names."""

from dataclasses import dataclass
from typing import NamedTuple

from mirtools.target.counters import Counters
from mirtools.target.cpus.timing import Timing
from mirtools.target.hazards.rule import RuleBook


class RegisterFiles(NamedTuple):
    """The figures of llc 22's `; Occupancy:` comment, against which they are tested."""

    vector_registers: int  # per SIMD; VGPRs and AGPRs share them
    granule: int  # vector registers are handed out in blocks of this many
    vgprs: int  # that a wave can name
    agprs: int
    sgprs: int  # that a wave can be given, without VCC and the like
    sgprs_at_full_occupancy: int  # likewise; one more costs a wave


@dataclass(frozen=True, kw_only=True, eq=False)
class Cpu:
    """No field has a default, so a new CPU must answer every question."""

    name: str
    elf_machine: int  # EF_AMDGPU_MACH, in the flags of a code object
    waves_per_simd: int
    lds_bytes: int  # per compute unit
    registers: RegisterFiles
    counters: Counters
    hazards: RuleBook
    timing: Timing
    # Distinct scalar values that one vector instruction can read, as in LLVM's verifier.
    constant_bus_limit: int

    has_mfma: bool
    has_wmma: bool
    has_vgpr_groups: bool  # s_set_vgpr_msb
    has_vopd: bool
    has_delay_alu: bool
    has_hard_clauses: bool  # s_clause
    has_expert_mode: bool
    has_split_counters: bool  # loadcnt, dscnt and kin, in place of vmcnt and lgkmcnt
    has_vop3_literals: bool
    has_sdwa: bool
    has_indexed_vgprs: bool  # s_set_gpr_idx_on
    skips_preload_header: bool  # firmware that preloads arguments enters a kernel 256 bytes in
    packed_reads_scalar_pairs: bool  # else both halves of a packed F32 get the first SGPR
