"""A matrix product from seven half-sized ones, by Winograd's form of Strassen's algorithm (1969, 1971)."""

import torch
from torch import Tensor

# On smaller matrices the additions cost what the eighth product did.
_FEWEST_ROWS, _FEWEST_COLUMNS = 1500, 768
# The additions wait for memory, which further cores do not speed up.
_MOST_THREADS = 4


def suits_strassen(rows: Tensor, matrix: Tensor) -> bool:
    if rows.shape[:-1].numel() < _FEWEST_ROWS or any(
        size < _FEWEST_COLUMNS or size % 2 for size in matrix.shape
    ):
        return False
    # With AVX-512, oneDNN's plain product can be twice as fast as the MKL ones here.
    is_avx2 = torch.backends.cpu.get_cpu_capability() == "AVX2"
    return is_avx2 and torch.get_num_threads() <= _MOST_THREADS


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias, where b's sides are even."""
    c, even = a.new_empty(len(a), b.shape[1]), len(a) // 2 * 2
    bias = a.new_zeros(b.shape[1]) if bias is None else bias
    torch.addmm(bias, a[even:], b, out=c[even:])
    (a11, a12, a21, a22), (b11, b12, b21, b22), (c11, c12, c21, c22) = map(_quarters, (a[:even], b, c[:even]))
    left, right = bias.chunk(2)
    s, t = a21 + a22, b12 - b11
    torch.addmm(right - left, s, t, out=c22)
    torch.addmm(left, a11, b11, out=c11)
    torch.addmm(c11, s.sub_(a11), torch.sub(b22, t, out=t), out=c12)
    c11.addmm_(a12, b21)
    torch.addmm(c12, a11 - a21, b22 - b12, out=c21)
    c12.add_(c22).addmm_(torch.sub(a12, s, out=s), b22)
    c22.add_(c21)
    c21.addmm_(a22, t.sub_(b21), alpha=-1)
    return c


def _quarters(matrix: Tensor) -> list[Tensor]:
    return [quarter for half in matrix.chunk(2) for quarter in half.chunk(2, 1)]
