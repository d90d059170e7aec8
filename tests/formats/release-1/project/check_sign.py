from sign import sign


def test_above():
    assert sign(5) == 1


def test_below():
    assert sign(-5) == -1
