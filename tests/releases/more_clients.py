"""More of dpnp, to record and then replay on a GPU. Usage: more_clients.py NAME"""

import sys

import dpnp as dp
import numpy as np

RANDOM = np.random.default_rng(2)
FLOATS = RANDOM.random(5000, dtype=np.float32)
INTEGERS = RANDOM.integers(-1000, 1000, 5000)
fetch = dp.asnumpy


def strided():
    x = dp.asarray(FLOATS)[::2]
    for g in (
        dp.sin,
        dp.exp,
        dp.log1p,
        dp.tanh,
        dp.arctan,
        dp.cbrt,
        dp.rint,
        dp.rsqrt,
        dp.arccos,
        dp.sign,
    ):
        fetch(g(x))
    fetch(dp.power(x, x))
    fetch(dp.hypot(x, x[::-1]))
    fetch(dp.remainder(x * 7, x + 0.5))
    fetch(dp.logaddexp(x, x))
    fetch(dp.nextafter(x, x * 2))


def doubles():
    x = dp.asarray(FLOATS.astype("f8"))[::2]
    for g in (dp.sin, dp.exp, dp.log, dp.sqrt, dp.arcsinh, dp.expm1):
        fetch(g(x))
    fetch(dp.floor_divide(x * 9, x + 1))


def integers():
    x = dp.asarray(INTEGERS)
    fetch(x // 7)
    fetch(x % 5)
    fetch(x << 2)
    fetch(abs(x) ** 2)
    fetch(dp.gcd(x, x[::-1]))
    fetch(x.astype("i1") * 3)
    fetch(dp.clip(x, -5, 5))
    fetch(dp.bitwise_count(x))
    fetch(x.astype("u2") + 1)


def complexes():
    x = dp.asarray((FLOATS + 1j * FLOATS[::-1]).astype("c8"))[::2]
    fetch(x * x)
    fetch(x / (x + 1))
    fetch(abs(x))
    fetch(dp.exp(x))
    fetch(dp.sqrt(x))
    fetch(dp.sum(x))
    fetch(dp.sin(x))


def halves():
    x = dp.asarray(FLOATS.astype("f2"))
    fetch(x * x + x)
    fetch(dp.sqrt(x))
    fetch(x.astype("f4"))
    fetch(dp.max(x))


def axes():
    x = dp.asarray(FLOATS).reshape(50, 100)
    fetch(dp.max(x, axis=0))
    fetch(dp.argmax(x, axis=1))
    fetch(dp.sum(dp.asarray(INTEGERS).reshape(50, 100), axis=0))
    fetch(dp.prod(x + 0.5, axis=1))
    fetch(dp.any(x > 0.99, axis=0))
    fetch(dp.all(x > 0))
    fetch(x.T.copy())
    fetch(dp.var(x, axis=1))
    fetch(dp.cumsum(dp.asarray(INTEGERS)))


def indexing():
    x = dp.asarray(FLOATS)
    fetch(x[x > 0.5])
    fetch(dp.take(x, dp.asarray(abs(INTEGERS))))
    fetch(dp.nonzero(x > 0.9)[0])
    x[x < 0.1] = 0
    fetch(dp.roll(x, 7))
    fetch(dp.concatenate([x, x[::2]]))
    fetch(dp.triu(x.reshape(50, 100)))
    fetch(dp.repeat(x[:50], 3))
    fetch(dp.eye(9))
    fetch(dp.linspace(0, 1, 77))
    fetch(dp.arange(99))


def ordering():
    x = dp.asarray(INTEGERS)
    fetch(dp.searchsorted(dp.sort(x), x))
    fetch(dp.unique(x))
    fetch(dp.isin(x, x[:9]))
    fetch(dp.bincount(abs(x)))
    fetch(dp.histogram(dp.asarray(FLOATS), 10)[0])
    fetch(dp.median(dp.asarray(FLOATS)))


def int_product():
    x = dp.asarray(INTEGERS[:4096]).reshape(64, 64)
    fetch(x @ x)
    fetch(dp.dot(dp.asarray(INTEGERS), dp.asarray(INTEGERS)))
    fetch(dp.correlate(dp.asarray(FLOATS), dp.asarray(FLOATS[:9])))


def linalg():
    x = dp.asarray(FLOATS[:1024].reshape(32, 32) + np.eye(32, dtype="f4") * 9)
    fetch(dp.linalg.inv(x) * 2)
    fetch(dp.linalg.solve(x, x[0]))
    fetch(dp.linalg.qr(x)[1])
    fetch(dp.linalg.svd(x)[1])
    fetch(dp.linalg.det(x))
    fetch(dp.fft.fft2(x) * 2)
    fetch(dp.random.normal(size=999) + 1)


def shared():
    x = dp.asarray(FLOATS[:4096].reshape(64, 64), usm_type="shared")
    y = (x + 1) @ x
    fetch(dp.sin(y) + y)
    fetch(dp.fft.rfft(y) * 2)
    h = dp.asarray(FLOATS, usm_type="host")
    fetch(dp.sort(h) * h)


def chain():
    x = dp.asarray(FLOATS[:4096].reshape(64, 64))
    for k in range(30):
        x = dp.tanh((x @ x.T) * 0.01 + k * 0.001)[::-1]
    fetch(x)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
