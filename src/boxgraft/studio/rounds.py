"""Rounds of teaching, on a thread of their own. Each gives a quick model, and then a better one."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from boxgraft.errors import BoxgraftError
from boxgraft.progress import watcher
from boxgraft.studio import lessons
from boxgraft.studio.bench import Bench, State, reason
from boxgraft.studio.history import History, Step
from boxgraft.studio.lessons import Effort
from boxgraft.studio.work import Conflict, Lesson, Verdict
from boxgraft.text import printable


class Stopped(Conflict):
    """A lesson was given up on purpose."""


class Progress(NamedTuple):
    doing: str = "Teaching"
    done: int = 0
    total: int = 0


@dataclass(eq=False)
class Round:
    state: State
    """As it was when the round was asked for. Boxes that are drawn later wait for the next."""
    afresh: bool
    step: Step
    answer: Future[list[str]] = field(default_factory=Future)
    """The report's notes, as soon as the quick model is in use."""
    progress: Progress | None = None
    """None until its turn comes."""
    order: Literal["go on", "wrap up", "wrapping up", "give up"] = "go on"

    def __post_init__(self) -> None:
        self.answer.set_running_or_notify_cancel()  # Several may wait for it, so none of them may cancel it.

    @property
    def improving(self) -> bool:
        return self.answer.done()


class Rounds:
    def __init__(self, bench: Bench, history: History, effort: Effort) -> None:
        self._bench, self._history, self._effort = bench, history, effort
        self.open: list[Round] = []
        """The one that runs, then any that waits."""
        self.worker = ThreadPoolExecutor(1)

    @property
    def awaited(self) -> bool:
        """Whether a quick model is on its way."""
        return not all(round.improving for round in self.open)

    def ask(self, afresh: bool) -> Future[list[str]]:
        bench = self._bench
        with bench.lock:
            state, last = bench.state, self.open[-1] if self.awaited else None
            marks = lessons.to_learn(state.work, state.base)
            if last and last.afresh >= afresh and marks == lessons.to_learn(last.state.work, last.state.base):
                return last.answer
            round = Round(state, afresh, Step("teaching", {"lesson": state.work.lesson}))
            if bench.stopped:
                round.answer.set_exception(Stopped("the server is stopping"))
            elif not (marks or state.work.lesson or last):
                nothing = "there is nothing to learn yet: draw a box around something, and name it"
                round.answer.set_exception(BoxgraftError(nothing))
            elif not (afresh or last or lessons.untaught(state.work, state.base)):
                round.answer.set_result(["No box has changed since the last lesson."])
            else:
                self._history.future.clear()
                return self._queue(round).answer
            return round.answer

    def resume(self, step: Step) -> Future[list[str]]:
        """Redo a lesson that was undone before it gave a model."""
        state = self._bench.state
        return self._queue(Round(state, False, Step(step.label, {"lesson": state.work.lesson}))).answer

    def undo(self, step: Step) -> bool:
        """Give up the round that `step` began. Returns whether it had yet to give a model."""
        rounds = [round for round in self.open if round.step is step]
        early = not all(round.improving for round in rounds)
        for round in rounds:
            self._give_up(round)
        return early

    def stop(self) -> None:
        """A round that is improving ends with the best model so far, and any other without one."""
        with self._bench.lock:
            for round in list(self.open):
                if not round.improving or self._bench.stopped:
                    self._give_up(round)
                elif round.order == "go on":
                    round.order = "wrap up"

    def _queue(self, round: Round) -> Round:
        """A quick lesson that has begun may end, or a stream of edits would never give a model."""
        for earlier in list(self.open):
            if earlier.improving:
                self._give_up(earlier)
            elif not earlier.progress:
                self._history.drop(earlier.step)
                earlier.state, earlier.step = round.state, round.step
                earlier.afresh |= round.afresh
                round = earlier
        self._history.past.append(round.step)
        if round not in self.open:
            self.open.append(round)
            self.worker.submit(self._run, round)
        self._bench.touch()
        return round

    def _give_up(self, round: Round, error: Exception | None = None) -> None:
        round.order = "give up"
        if round in self.open:
            self.open.remove(round)
        if not round.answer.done():
            self._history.drop(round.step)
            round.answer.set_exception(error or Stopped("the lesson was stopped"))
        self._bench.touch()

    def _run(self, round: Round) -> None:
        bench, failure = self._bench, None
        watcher.set(partial(self._hear, round))
        try:
            self._hear(round, *Progress())
            self._teach(round)
        except Stopped, KeyboardInterrupt:
            pass
        except Exception as error:
            failure = error
            if round.improving and round.order != "give up":
                bench.report(f"could not improve the model, so the quick one stays: {reason(error)}")
                bench.lesson_problem = bench.problem
            else:
                bench.lesson_problem = printable(reason(error))
        with bench.lock:
            self._give_up(round, failure)

    def _teach(self, round: Round) -> None:
        work, base, photo = round.state.work, round.state.base, self._bench.folder.photo
        if not lessons.to_learn(work, base):
            return self._deliver(round, None, [])
        quick = lessons.teach(work, base, None if round.afresh else round.state.taught, photo, "quick")
        notes = quick.detector.report.notes
        self._deliver(round, lesson := self._lesson(round, quick), notes)
        if quick.improved or self._effort == "quick" or self.open != [round]:
            return

        self._hear(round, *Progress())
        slow = lessons.teach(work, base, None, photo, self._effort)
        finished = round.order != "wrapping up"
        if lessons.supersedes(slow.detector, quick.detector, base, finished=finished):
            lesson = self._lesson(round, slow)
        outcome = " ".join(note for note in slow.detector.report.notes if note not in notes)
        self._deliver(round, lesson.but(improved=finished, outcome=outcome), notes)

    def _lesson(self, round: Round, taught: lessons.Taught) -> Lesson:
        work, old = round.state.work, lessons.present(round.state.work)
        verdicts = {
            row.name: Verdict(held_out=row.held_out, f1=row.f1, advice=row.advice)
            for row in taught.detector.report.classes
        }
        return Lesson(
            model=self._bench.folder.add_model(taught.detector),
            boxes=lessons.by_photo(lessons.to_learn(work, round.state.base)),
            founded_on=taught.founded_on,
            verdicts=(old.verdicts if old else {}) | verdicts,
            renames=len(work.renames),
            improved=taught.improved,
        )

    def _deliver(self, round: Round, lesson: Lesson | None, notes: list[str]) -> None:
        bench = self._bench
        with bench.lock:
            if round.order == "give up":
                raise Stopped
            if bench.problem == bench.lesson_problem:
                bench.problem = None
            bench.become(bench.state.work.but(lesson=lesson))
            for later in self.open[1:]:
                later.step.values["lesson"] = lesson
            bench.folder.keep_models([lesson, *self._history.lessons()])
            if not round.answer.done():
                round.answer.set_result(notes)

    def _hear(self, round: Round, doing: str, done: int, total: int) -> None:
        with self._bench.lock:
            if round.order == "give up":
                raise Stopped
            round.progress = Progress(doing, done, total)
            if round.order == "wrap up":
                round.order = "wrapping up"
                raise KeyboardInterrupt  # `learn` takes it as the word to return its best model so far.
