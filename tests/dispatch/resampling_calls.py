"""Random calls of the kernels that read images at any positions."""

from kernel_calls import call


@call
def warp(m):
    count, channels = m.pick(1, 3), m.pick(1, 3) if m.limit < 1000 else m.pick(1, 3, 17, 33)
    x = m.array((count, channels, m.pick(1, 2, 7), m.pick(1, 3, 8)))
    points = (count, m.pick(1, 2, 9), m.pick(0, 1, 5, 5, 40))
    return dict(x=x, rows=m.array(points, special=True), columns=m.array(points, special=True))


@call
def warp_backward(m):
    given = warp(m)
    return dict(dy=m.array(given["x"].shape[:2] + given["rows"].shape[1:]), **given)
