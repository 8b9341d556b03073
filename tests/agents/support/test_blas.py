import contextlib

from threadpoolctl import ThreadpoolController

from yahtzee_agents.support.blas import one_thread


def test_blas_has_one_thread_until_the_last_of_overlapping_users_is_done():
    blas = ThreadpoolController().select(user_api="blas")

    def threads():
        return min(library["num_threads"] for library in blas.info())

    with blas.limit(limits=2), contextlib.ExitStack() as first, contextlib.ExitStack() as second:
        before = blas.info()
        first.enter_context(one_thread())
        second.enter_context(one_thread())
        first.close()
        assert threads() == 1
        second.close()
        assert blas.info() == before
