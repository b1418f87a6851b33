from support import run_shared, shared


def test_real_applications_are_decided():
    run_shared(shared("apps", "run-apps"))
