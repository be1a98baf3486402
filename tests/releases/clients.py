"""Work for dpnp and dpctl, each piece checked against NumPy. Usage: clients.py NAME..."""

import sys
from concurrent.futures import ThreadPoolExecutor

import dpctl
import dpctl.memory
import dpnp
import numpy as np

HOST = np.random.default_rng(1).random(4096, dtype=np.float32)


def memory():
    for kind in (dpctl.memory.MemoryUSMDevice, dpctl.memory.MemoryUSMShared):
        block = kind(HOST.nbytes, queue=dpctl.SyclQueue())
        block.copy_from_host(HOST.view(np.uint8))
        assert bytes(block.copy_to_host()) == HOST.tobytes()


def elementwise():
    x = dpnp.asarray(HOST)
    result = dpnp.where(x > 0.5, dpnp.sin(x) * 2, dpnp.sqrt(x))
    expected = np.where(HOST > 0.5, np.sin(HOST) * 2, np.sqrt(HOST))
    assert np.allclose(dpnp.asnumpy(result), expected, atol=1e-5)


def reductions():
    x = dpnp.asarray(HOST)
    assert abs(float(dpnp.sum(x)) - HOST.sum()) < 0.1
    assert float(dpnp.max(x)) == HOST.max()
    assert int(dpnp.argmin(x)) == HOST.argmin()
    assert np.allclose(dpnp.asnumpy(dpnp.cumsum(x)), np.cumsum(HOST), rtol=1e-3)


def sorting():
    x = dpnp.asarray(HOST)
    assert (dpnp.asnumpy(dpnp.sort(x)) == np.sort(HOST)).all()
    assert (HOST[dpnp.asnumpy(dpnp.argsort(x))] == np.sort(HOST)).all()


def matrix_product():
    matrix = HOST.reshape(64, 64)
    x = dpnp.asarray(matrix)
    assert np.allclose(dpnp.asnumpy((x + 1) @ x + 1), (matrix + 1) @ matrix + 1, rtol=1e-4)


def product_of_a_sum():
    matrix = HOST.reshape(64, 64)
    x = dpnp.asarray(matrix) + 1
    assert np.allclose(dpnp.asnumpy(x @ x), (matrix + 1) @ (matrix + 1), rtol=1e-4)


def threads():
    """Indexing by an array follows pointers, so it might reach the other thread's memory."""

    def multiply():
        x = dpnp.asarray(HOST.reshape(64, 64), sycl_queue=dpctl.SyclQueue())
        for step in range(20):
            dpnp.asnumpy(x @ x + step)

    def shuffle():
        x = dpnp.asarray(HOST, sycl_queue=dpctl.SyclQueue())
        order = dpnp.asarray(HOST.argsort(), sycl_queue=x.sycl_queue)
        for _ in range(100):
            x = x[order]
        dpnp.asnumpy(x)

    with ThreadPoolExecutor() as pool:
        for result in [pool.submit(multiply), pool.submit(shuffle)]:
            result.result()


def fft():
    result = dpnp.fft.fft(dpnp.asarray(HOST))
    assert np.allclose(dpnp.asnumpy(result), np.fft.fft(HOST), atol=1e-2)


def random_numbers():
    dpnp.random.seed(3)
    assert 0.45 < dpnp.asnumpy(dpnp.random.random(4096)).mean() < 0.55


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
