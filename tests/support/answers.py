"""Writes answers as a reviewer would."""

from everylabel.model.answers import new_answer, read_answers, write_answers


def record_answer(folder, image, label, reviewer, **further):
    withdraw_answer(folder, image, reviewer)
    write_answers(folder, read_answers(folder), [new_answer(image, label, reviewer, **further)])


def withdraw_answer(folder, image, reviewer):
    answers = read_answers(folder)
    write_answers(folder, answers[(answers.image != image) | (answers.annotator != reviewer)])
