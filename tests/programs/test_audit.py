"""tools/audit_kernels.py notices when ptxas makes each wgmma wait for the one before."""

import runpy
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(shutil.which("ptxas") is None, reason="no ptxas on PATH")

AUDIT = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "audit_kernels.py"))
PRODUCT = "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {s0, s1, s2, s3}, at, at, 1, 1, 1, 0, 0;"


def misses(tmp_path, between_products="", before_the_wait=""):
    ptx = tmp_path / "twice.ptx"
    ptx.write_text(f"""
        .version 8.0
        .target sm_90a
        .address_size 64
        .visible .entry twice(.param .u64 address) {{
          .reg .f32 s<4>;
          .reg .u64 at;
          ld.param.u64 at, [address];
          ld.global.v4.f32 {{s0, s1, s2, s3}}, [at];
          wgmma.fence.sync.aligned;
          {PRODUCT}
          {between_products}
          {PRODUCT}
          wgmma.commit_group.sync.aligned;
          {before_the_wait}
          wgmma.wait_group.sync.aligned 0;
          st.global.v4.f32 [at], {{s0, s1, s2, s3}};
          ret;
        }}""")
    reason = AUDIT["serialised_in"](ptx).get("twice")
    family, code = AUDIT["Family"]("wgmma", "twice", ()), {90: AUDIT["Code"](registers=32, stack_bytes=0)}
    return AUDIT["Kernel"]("twice", family, code, conflicts=0, used=None, serialised=reason).misses()


def test_products_that_overlap_pass(tmp_path):
    assert misses(tmp_path) == []


@pytest.mark.parametrize("place", ["between_products", "before_the_wait"])
def test_reading_sums_in_flight_is_a_miss(tmp_path, place):
    (miss,) = misses(tmp_path, **{place: "st.global.f32 [at + 16], s0;"})
    assert miss.startswith("ptxas has serialised its wgmma: C75")
