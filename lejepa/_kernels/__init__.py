"""The work that grows with the data: `ops` for SIGReg, `layers` for ReduNet, and `products`.

Every kernel has a plain PyTorch version, and `backends` chooses between the two.

Each of SIGReg's back ends (`cpu`, `cuda`, `plain`) has the same four functions. Here x has shape
(..., B, M), G is the size of its leading axes together, and the knots are tₖ = k·step for k < K.

    directions(key, n, m, dtype)    (n, m): uniform unit columns, fixed by the int64 tensor `key`
    matmul(a, b, transposed)        a @ b or a @ b.T for a matrix b, whatever autocast says
    sums(x, knots, step)            (G, 2, K, M), float64: the sums over B of cos tₖx and sin tₖx
    gradient(x, grad, step, scale, overwrite)
                                    like x: the gradient of scale·⟨grad, sums⟩. With `overwrite`,
                                    x may be used as scratch space.
"""
