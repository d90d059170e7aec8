def test_a_longer_answer_continues_a_shorter_one(generate):
    short, long = generate(65, 3), generate(65, 8)
    assert (long[: len(short)], len(long) - len(short)) == (short, 5)
