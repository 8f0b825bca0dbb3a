"""LLVM IR for the functions that kernels call.

exp and log are defined here because the LLVM intrinsics would call the scalar C function for each lane.
`width` is the number of lanes, and 1 means a scalar.
"""

import math
import struct

from learnfit.language.functions import ROUNDING_OFFSET

# ln(2) in two parts, such that an integer multiple of the first is exact.
LN2_HIGH = 0.693147180369123816490
LN2_LOW = 1.90821492927058770002e-10
EXPONENT_BIAS = 1023
MANTISSA_BITS = 52


def format_type(scalar_type: str, width: int) -> str:
    return scalar_type if width == 1 else f"<{width} x {scalar_type}>"


def format_double(value: float, width: int) -> str:
    """Return an exact literal with `value` in every lane."""
    text = "0x" + struct.pack(">d", value).hex().upper()
    return text if width == 1 else f"splat (double {text})"


def _format_integer(value: int, width: int) -> str:
    return str(value) if width == 1 else f"splat (i64 {value})"


def _to_bits(value: float) -> int:
    return int.from_bytes(struct.pack(">d", value))


def _format_polynomial(coefficients: list[float], x: str, width: int) -> str:
    """Return IR that evaluates a polynomial in the register `x` into %poly, constant coefficient first.

    It uses Estrin's scheme, whose multiplications are independent and can be pipelined.
    """
    real = format_type("double", width)
    terms = [format_double(coefficient, width) for coefficient in coefficients]
    lines: list[str] = []
    while len(terms) > 1:
        paired_terms = []
        for low, high in zip(terms[::2], terms[1::2], strict=False):
            suffix = len(lines)
            lines.append(f"%m{suffix} = fmul contract {real} {high}, {x}")
            lines.append(f"%s{suffix} = fadd contract {real} %m{suffix}, {low}")
            paired_terms.append(f"%s{suffix}")
        terms = paired_terms + terms[len(paired_terms) * 2 :]
        square = f"%x{len(lines)}"
        lines.append(f"{square} = fmul {real} {x}, {x}")
        x = square
    return "\n".join([*lines, f"%poly = bitcast {real} {terms[0]} to {real}"])


def _define_exp(width: int) -> str:
    """Return the IR of @exp`width`, which has a relative error of 1e-14 and is 0 below −708.

    It computes 2^k × exp(r), where x = k ln(2) + r and |r| ≤ ln(2) / 2.
    """
    real, integer, mask = (format_type(scalar_type, width) for scalar_type in ("double", "i64", "i1"))
    biased_offset = format_double(ROUNDING_OFFSET + EXPONENT_BIAS, width)
    return f"""
define internal {real} @exp{width}({real} %x) alwaysinline {{
%scaled = fmul contract {real} %x, {format_double(1 / math.log(2), width)}
%shifted = fadd contract {real} %scaled, {biased_offset}
%k = fsub {real} %shifted, {biased_offset}
%high = fmul contract {real} %k, {format_double(LN2_HIGH, width)}
%r_high = fsub contract {real} %x, %high
%low = fmul contract {real} %k, {format_double(LN2_LOW, width)}
%r = fsub contract {real} %r_high, %low
{_format_polynomial([1 / math.factorial(n) for n in range(12)], "%r", width)}
%bits = bitcast {real} %shifted to {integer}
%exponent = shl {integer} %bits, {_format_integer(MANTISSA_BITS, width)}
%power = bitcast {integer} %exponent to {real}
%y = fmul {real} %poly, %power
%underflow = fcmp olt {real} %x, {format_double(-708, width)}
%overflow = fcmp ogt {real} %x, {format_double(709, width)}
%flushed = select {mask} %underflow, {real} zeroinitializer, {real} %y
%result = select {mask} %overflow, {real} {format_double(math.inf, width)}, {real} %flushed
ret {real} %result
}}"""


def _define_log(width: int) -> str:
    """Return the IR of @log`width`.

    It computes k ln(2) + 2 atanh((m − 1) / (m + 1)), where x = 2^k × m and m is within a factor √2 of 1.
    """
    real, integer, mask = (format_type(scalar_type, width) for scalar_type in ("double", "i64", "i1"))
    root_half_bits = _to_bits(0.5**0.5)
    return f"""
define internal {real} @log{width}({real} %x) alwaysinline {{
%bits = bitcast {real} %x to {integer}
%offset_bits = add {integer} %bits, {_format_integer(_to_bits(1.0) - root_half_bits, width)}
%exponent = lshr {integer} %offset_bits, {_format_integer(MANTISSA_BITS, width)}
%shifted_bits = or {integer} %exponent, {_format_integer(_to_bits(ROUNDING_OFFSET), width)}
%shifted = bitcast {integer} %shifted_bits to {real}
%k = fsub {real} %shifted, {format_double(ROUNDING_OFFSET + EXPONENT_BIAS, width)}
%fraction = and {integer} %offset_bits, {_format_integer(2**MANTISSA_BITS - 1, width)}
%m_bits = add {integer} %fraction, {_format_integer(root_half_bits, width)}
%m = bitcast {integer} %m_bits to {real}
%numerator = fsub {real} %m, {format_double(1, width)}
%denominator = fadd {real} %m, {format_double(1, width)}
%ratio = fdiv {real} %numerator, %denominator
%square = fmul {real} %ratio, %ratio
{_format_polynomial([2 / (2 * n + 1) for n in range(10)], "%square", width)}
%log_m = fmul contract {real} %ratio, %poly
%log_power = fmul contract {real} %k, {format_double(math.log(2), width)}
%y = fadd contract {real} %log_power, %log_m
%finite = fcmp olt {real} %x, {format_double(math.inf, width)}
%negative = fcmp olt {real} %x, zeroinitializer
%zero = fcmp oeq {real} %x, zeroinitializer
%if_positive = select {mask} %finite, {real} %y, {real} %x
%if_nonzero = select {mask} %negative, {real} {format_double(math.nan, width)}, {real} %if_positive
%result = select {mask} %zero, {real} {format_double(-math.inf, width)}, {real} %if_nonzero
ret {real} %result
}}"""


def _define_fill(width: int) -> str:
    """Return the IR of @fill, which stores one value in each of a positive number of consecutive cells."""
    real = format_type("double", width)
    return f"""
define internal void @fill(ptr %cells, i64 %count, {real} %value) noinline {{
entry:
br label %loop
loop:
%i = phi i64 [0, %entry], [%next, %loop]
%cell = getelementptr {real}, ptr %cells, i64 %i
store {real} %value, ptr %cell
%next = add i64 %i, 1
%more = icmp ult i64 %next, %count
br i1 %more, label %loop, label %end
end:
ret void
}}"""


def format_sqrt_name(width: int) -> str:
    return "@llvm.sqrt.f64" if width == 1 else f"@llvm.sqrt.v{width}f64"


def define_prelude(lane_count: int) -> str:
    """Return the definitions and declarations of the functions that a kernel of `lane_count` lanes calls."""
    parts = [
        "declare i64 @llvm.fptoui.sat.i64.f64(double)",
        "declare i64 @llvm.umin.i64(i64, i64)",
        _define_fill(lane_count),
    ]
    for width in sorted({1, lane_count}):
        real = format_type("double", width)
        parts += [_define_exp(width), _define_log(width), f"declare {real} {format_sqrt_name(width)}({real})"]
    return "\n".join(parts)
