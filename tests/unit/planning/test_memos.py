"""A huge page memo means the same in whichever order it lists its pools."""

from types import SimpleNamespace

import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.planning.capacity import Pool, memo_of, pools_of

MEMORY = {"0": 64 << 20}
LARGE = Pool(1 << 20, {0: 4}, True, "count=4 default=True size=1048576 on [0]", MEMORY)
SMALL = Pool(2048, {0: 100}, False, "count=100 size=2048 on [0]", MEMORY)
FOR_GUESTS = Pool(2048, {0: 100}, request="guests")


@pytest.mark.parametrize("pools", [[LARGE, SMALL], [LARGE, FOR_GUESTS]], ids=["one call", "two calls"])
def test_each_pool_finds_its_request_by_size(pools):
    memo = memo_of(pools)
    memo["pools"].reverse()
    assert pools_of(SimpleNamespace(memo=lambda slot: memo), "memory") == pools[::-1]
