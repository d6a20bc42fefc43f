"""A machine as a component of the caller's SimPy model."""

import copy

import numpy as np
import pytest
import simpy
from hypothesis import given
from hypothesis import strategies as st

import mark1

SECOND = mark1.parse_duration("1s")
TRAINING = {"epochs": 6, "code": "binary"}
times = st.one_of(st.integers(0, 400).map(lambda step: step * 50_000), st.floats(0, 20 * SECOND))


def get_state(machine):
    return machine.seconds, machine.potentiometers.tolist()


def call_at(env, time, action):
    env.timeout(time - env.now).callbacks.append(lambda _: action())


@pytest.fixture(scope="module")
def trained(board, alphabet):
    machine = mark1.Machine(board)
    mark1.train(machine, alphabet, epochs=50, code="binary")
    return machine


@pytest.mark.parametrize("options", [{"epochs": 40}, {"epochs": 40, "fresh": {"noise": 0.02}}])
def test_two_machines_end_as_each_does_alone_and_fast_forward(board, alphabet, options):
    settings = [{"seed": 1, "decay": "1h"}, {"seed": 2, "pulse": "70ms"}]
    env = simpy.Environment()
    machines = [mark1.Machine(board, env=env, **keywords) for keywords in settings]
    final_states = {}
    processes = [machine.start_training(alphabet, **options) for machine in machines]
    for machine, process in zip(machines, processes, strict=True):
        process.callbacks.append(lambda _, machine=machine: final_states.update({machine: get_state(machine)}))
    env.run(env.all_of(processes))
    for machine, process, keywords in zip(machines, processes, settings, strict=True):
        alone = mark1.Machine(board, **keywords)
        expected = mark1.train(alone, alphabet, **options)
        assert final_states[machine] == get_state(alone)
        assert process.value.curve.seconds.tolist() == expected.curve.seconds.tolist()
        assert process.value.fast_forwarded > 0.7 * process.value.presentations


@given(st.lists(times, max_size=3), st.integers(1, 5), st.booleans())
def test_foreign_processes_see_the_same_in_fast_forward_and_stepwise(board, alphabet, sample_times, epochs, fresh):
    def observe_machines(stepwise):
        env, samples = simpy.Environment(), []
        machines = [mark1.Machine(board, env=env, seed=seed) for seed in (1, 2)]
        options = {"stepwise": stepwise, "code": "binary", "fresh": {"noise": 0.02} if fresh else None}
        first = machines[0].start_training(alphabet[:5], epochs=epochs, margin=0, **options)
        second = machines[1].start_training(alphabet, epochs=2, **options)

        def record_states(*_):
            samples.append([get_state(machine) for machine in machines])

        first.callbacks.append(record_states)
        for time in sample_times:
            call_at(env, time, record_states)
        env.run()
        assert stepwise or second.value.fast_forwarded > 30
        return samples

    assert observe_machines(stepwise=False) == observe_machines(stepwise=True)


@given(times, st.booleans(), st.booleans())
def test_interrupted_training_resumes_to_the_same_potentiometers(board, alphabet, time, stepwise, is_copied):
    expected = mark1.Machine(board)
    mark1.train(expected, alphabet, **TRAINING)
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env)
    process = machine.start_training(alphabet, stepwise=stepwise, **TRAINING)
    call_at(env, time, process.interrupt)
    result = env.run(process)
    assert time <= env.now <= time + mark1.parse_duration("100ms")
    assert time == 0 or result.stop_reason == "interrupted"
    machine = copy.deepcopy(machine) if is_copied else machine
    mark1.train(machine, alphabet, resume=True, **TRAINING)
    assert np.array_equal(machine.potentiometers, expected.potentiometers)


def test_operations_queue_for_the_projector_in_order(board, alphabet):
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env)
    first = machine.start_training(alphabet, epochs=1)
    presentations = [machine.present_slide(picture) for picture in alphabet.pictures[:3]]
    second = machine.start_training(alphabet[:4], epochs=1)
    assert len(machine.projector.queue) == 4
    presentations[1].interrupt()
    end = env.run(first).seconds
    expected = machine.read(alphabet)
    assert env.run(presentations[2]).meters.tolist() == expected.meters[2:3].tolist()
    assert (machine.seconds, presentations[1].value) == (pytest.approx(end + 2), None)
    assert (first.value.presentations, env.run(second).presentations) == (26, 4)


@given(st.sampled_from([{}, {"decay": "5s"}, {"cell_noise": 0.3, "wiper_noise": 0.1}, {"mtbf": "3s"}]), times)
def test_present_slide_is_the_same_with_a_probe(trained, alphabet, imperfections, start_time):
    def present_slides(signals):
        env = simpy.Environment(start_time)
        machine = trained.clone(imperfections, env=env)
        for signal in signals:
            machine.probe(signal)
        return [(env.run(machine.present_slide(alphabet[0])).meters.tolist(), env.now) for _ in range(4)]

    assert present_slides([]) == present_slides(["events"])


def test_present_slide_starts_on_the_next_whole_microsecond(trained, alphabet):
    env = simpy.Environment(0.25)
    machine = trained.clone(env=env)
    events = machine.probe("events")
    assert env.run(machine.present_slide(alphabet[4])).labels.tolist() == ["E"]
    assert (events.times[0], env.now) == (1e-6, SECOND + 1)


@pytest.mark.parametrize(("time", "label"), [("200ms", None), ("400ms", "E")])
def test_interrupted_presentation_ends_at_once_and_keeps_the_gap(trained, alphabet, time, label):
    env = simpy.Environment()
    machine = trained.clone(env=env)
    process = machine.present_slide(alphabet[4])
    call_at(env, mark1.parse_duration(time), process.interrupt)
    reading = env.run(process)
    assert (env.now, reading and reading.labels[0]) == (mark1.parse_duration(time), label)
    assert env.run(machine.present_slide(alphabet[5])).labels.tolist() == ["F"]
    assert machine.seconds == (2 if label else 1.9)


def test_fault_repeats_a_presentation_and_repair_ends_it(trained, alphabet):
    env = simpy.Environment()
    machine = trained.clone(env=env)
    call_at(env, 199_999.5, lambda: machine.fail("open-relays", share=1, repair="1h"))
    assert env.run(machine.present_slide(alphabet[0])).labels.tolist() == [None]
    assert machine.seconds == 1.9
    env.run(env.now + 0.5)
    machine.repair()
    assert env.run(machine.present_slide(alphabet[0])).labels.tolist() == ["A"]
    env.run()
    assert machine.read(alphabet[0]).labels.tolist() == ["A"]


def test_replug_waits_for_a_presentation(trained, alphabet):
    env = simpy.Environment()
    machine = trained.clone({"replug": "1ms"}, env=env)
    call_at(env, 100_000, lambda: machine.replug(mark1.rewire(machine.graph(), "remove", units=["A0"])))
    assert env.run(machine.present_slide(alphabet[0])).meters.tolist() == trained.read(alphabet[0]).meters.tolist()
    assert machine.seconds > 1
    assert len(machine.potentiometers) == 511


@pytest.mark.parametrize("stepwise", [False, True])
def test_replug_waits_for_only_one_slide_of_a_training(board, alphabet, stepwise):
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env, replug="0s")
    machine.start_training(alphabet, stepwise=stepwise, **TRAINING)
    env.run(SECOND // 2)
    machine.replug(mark1.random_board(a_units=100))
    env.run(2 * SECOND)
    assert len(machine.potentiometers) == 100


def test_idle_machine_decays_with_the_environment(trained, alphabet):
    env = simpy.Environment(1000 * SECOND)
    machine = trained.clone({"decay": "100s", "mtbf": "1000h"}, env=env)
    env.run(1100 * SECOND)
    assert machine.read(alphabet).meters == pytest.approx(trained.read(alphabet).meters / np.e, abs=0.1)


def test_random_faults_count_from_the_machine_s_creation(board):
    env = simpy.Environment(mark1.parse_duration("1000h"))
    events = mark1.Machine(board, env=env, mtbf="1min").probe("events")
    env.run(env.now + 600 * SECOND)
    assert 3 < len(events) < 25


def test_error_in_a_rule_reaches_the_waiting_process_and_frees_the_machine(trained, alphabet):
    env = simpy.Environment()
    machine = trained.clone(env=env)

    def train_then_read():
        with pytest.raises(mark1.InputError, match="a rule returns None or"):
            yield machine.start_training(alphabet, rule=lambda *_: "volts")
        with pytest.raises(mark1.InputError, match=r"yield machine.start_training"):
            mark1.train(machine, alphabet)
        return (yield machine.present_slide(alphabet[2]))

    assert env.run(env.process(train_then_read())).meters.tolist() == trained.read(alphabet[2]).meters.tolist()


def test_train_stops_when_a_foreign_process_fails(board, alphabet):
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env)
    call_at(env, 5 * SECOND, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mark1.train(machine, alphabet)
    env.run(60 * SECOND)
    assert (machine.seconds, machine.projector.count) == (60, 0)
    assert mark1.train(machine, alphabet, epochs=1, resume=True).presentations == 26


def test_train_runs_past_the_until_of_a_failed_run(board, alphabet):
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env)
    call_at(env, 1, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        env.run(5 * SECOND)
    assert mark1.train(machine, alphabet, **TRAINING).presentations == 6 * 26
    env.run(1000 * SECOND)
    assert machine.seconds == 1000


def test_present_slide_raises_in_a_process_that_holds_the_projector(trained, alphabet):
    env = simpy.Environment()
    machine = trained.clone(env=env)

    def hold_and_present():
        with machine.projector.request() as request:
            yield request
            with pytest.raises(mark1.InputError, match="release it first"):
                yield machine.present_slide(alphabet[0])
            machine.present_slide(alphabet[1])
        yield env.timeout(1)
        return (yield machine.present_slide(alphabet[2]))

    assert (env.run(env.process(hold_and_present())).labels.tolist(), machine.seconds) == (["C"], 2)


@pytest.mark.parametrize("start_time", [None, 0, 0.5])
def test_fail_and_repair_take_effect_at_the_call(trained, alphabet, start_time):
    machine = trained.clone(env=None if start_time is None else simpy.Environment(start_time))
    machine.fail("open-relays", share=1)
    assert mark1.score(machine, alphabet).accuracy == 0
    machine.repair()
    assert mark1.train(machine, alphabet, epochs=1).corrections == 0


def test_fail_can_be_called_by_a_rule(trained, alphabet):
    machine = trained.clone()
    result = mark1.train(machine, alphabet[:1], epochs=1, rule=lambda *_: machine.fail("dead-cells"))
    assert result.curve.events == [(0.3, "fault: dead cells (1)")]


def test_replug_rejects_a_board_without_ending_the_training(board, alphabet):
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env)
    process = machine.start_training(alphabet, **TRAINING)
    env.run(SECOND)
    with pytest.raises(mark1.InputError, match="rows is 20, but the board has 10"):
        machine.replug(mark1.random_board(rows=10, a_units=20))
    assert env.run(process).presentations == 6 * 26


@pytest.mark.parametrize("milliseconds", [20, 200, 350, 400, 700, 1100])
@pytest.mark.parametrize("imperfections", [{}, {"decay": "20s", "backlash": 0.01, "pulse_jitter": 0.1}])
def test_copy_in_mid_training_resumes_as_after_an_interrupt(board, alphabet, milliseconds, imperfections):
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env, **imperfections)
    process = machine.start_training(alphabet, **TRAINING)
    env.run(milliseconds * 1000)
    checkpoint = copy.deepcopy(machine)
    process.interrupt()
    for instance in machine, checkpoint:
        mark1.train(instance, alphabet, resume=True, **TRAINING)
    assert get_state(checkpoint) == get_state(machine)


def test_copy_in_the_last_gap_of_an_epoch_converges_on_time(board, alphabet):
    expected = mark1.train(mark1.Machine(board), alphabet[:3], epochs=50, code="binary")
    env = simpy.Environment()
    machine = mark1.Machine(board, env=env)
    machine.start_training(alphabet[:3], epochs=50, code="binary")
    env.run(round(expected.seconds * SECOND) - 1)
    result = mark1.train(copy.deepcopy(machine), alphabet[:3], epochs=50, resume=True)
    assert (result.stop_reason, result.epochs, result.seconds) == ("converged", expected.epochs, expected.seconds)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_present_slide_rejects_a_32_bit_clock(trained, alphabet, dtype):
    env = simpy.Environment()
    machine = trained.clone(env=env)
    env.run(env.timeout(dtype(5)))
    with pytest.raises(mark1.InputError, match=f"got a numpy.{dtype.__name__}; convert"):
        env.run(machine.present_slide(alphabet[0]))


def test_clone_keeps_the_record_of_training_slides(trained, alphabet):
    assert mark1.score(trained.clone(), alphabet).qualifier == "all seen in training"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda machine, slides: mark1.Machine(machine.graph(), env=5), "env must be a simpy.Environment, got 5"),
        (
            lambda machine, slides: mark1.Machine(machine.graph(), env=simpy.Environment()).present_slide(slides[0]),
            "train it first",
        ),
        (lambda machine, slides: machine.clone().present_slide(slides[0]), r"use machine.clone\(env=env\)"),
        (lambda machine, slides: machine.clone().start_training(slides), r"use machine.clone\(env=env\)"),
        (lambda machine, slides: machine.present_slide(slides), "one slide, got 26"),
        (lambda machine, slides: machine.present_slide(np.ones((3, 3))), "20×20 cells"),
        (lambda machine, slides: machine.start_training(slides, epoch=1), "did you mean 'epochs'"),
        (lambda machine, slides: machine.clone({"preset": "ideal"}), "keeps its original's preset"),
    ],
)
def test_bad_arguments_raise_at_the_call(trained, alphabet, call, message):
    with pytest.raises(mark1.InputError, match=message):
        call(trained.clone(env=simpy.Environment()), alphabet)
