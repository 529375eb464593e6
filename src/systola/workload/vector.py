"""Lane operations for each element, counted from each function's definition.

These are estimates: an exponential or a division counts as one, and work done once a row as none.
"""

OPERATIONS_PER_ELEMENT = {
    "softmax": 5,  # maximum, subtract, exponential, sum, divide
    "layernorm": 7,  # sum, subtract, square, sum, divide, gain, bias
    "rmsnorm": 4,  # square, sum, divide, gain
    "rotary": 3,  # two multiplications and a sum
    "batchnorm": 2,  # gain, bias
}
