import torch
from hypothesis import given
from hypothesis import strategies as st

from coilsight_models.unpadding import Unpadding, take

GRID, PREFIX = (7, 9), 5


@given(st.integers(1, GRID[0]), st.integers(1, GRID[1]), st.integers(1, GRID[0]), st.integers(1, GRID[1]))
def test_each_window_sees_one_whole_block_of_strip_and_every_patch_comes_back(rows, columns, high, wide):
    patches = torch.arange(GRID[0] * GRID[1]).view(GRID)
    places = Unpadding.of(torch.tensor([[rows, columns]]), GRID, (high, wide), PREFIX)
    stretched = take(patches.view(1, -1, 1).float(), places.stretch)
    windows = [torch.cat([torch.arange(-PREFIX, 0.0), one]) for one in stretched.view(-1, high * wide)]
    tokens = take(torch.cat(windows).view(1, -1, 1), places.repeat)
    for window in tokens.view(-1, PREFIX + high * wide):
        seen = window.unique().tolist()
        top, left = divmod(int(seen[PREFIX]), GRID[1])
        block = patches[:rows, :columns][top : top + high, left : left + wide]
        assert seen == [*range(-PREFIX, 0), *block.flatten().tolist()]
        assert block.shape == (min(rows, high), min(columns, wide))
    assert take(tokens, places.restore).view(GRID)[:rows, :columns].equal(patches[:rows, :columns].float())


@given(st.integers(1, GRID[0]), st.integers(1, GRID[1]))
def test_attention_sees_all_of_the_strip_evenly_and_none_of_the_padding(rows, columns):
    patches = torch.arange(GRID[0] * GRID[1]).view(GRID)
    places = Unpadding.of(torch.tensor([[rows, columns]]), GRID, GRID, PREFIX)
    stretched = take(patches.view(1, -1, 1).float(), places.stretch)
    tokens = take(torch.cat([torch.arange(-PREFIX, 0.0).view(1, -1, 1), stretched], 1), places.repeat)
    seen, counts = tokens.unique(return_counts=True)
    assert seen.tolist() == [*range(-PREFIX, 0), *patches[:rows, :columns].flatten().tolist()]
    assert counts.max() - counts.min() <= 1
    assert take(tokens, places.restore).view(GRID)[:rows, :columns].equal(patches[:rows, :columns].float())
