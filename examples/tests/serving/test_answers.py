def test_the_same_question_gets_the_same_answer(generate):
    assert generate(65, 5) == generate(65, 5)
