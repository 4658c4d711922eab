"""Phone leaning: a near miss for each rule, and the cheats of holding the phone or its support."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.kinematics import pointing, turned
from simwire_node.families.piper.scene.supports import LARGE, SMALL, SUPPORTS
from simwire_node.families.piper.tasks.phone_lean import PHONE, TABLE_TOP
from simwire_node.families.piper.workbench.play import begin, play
from tests.node.families.piper.support import idle, verdict

X, Y = 0.5, -0.3
FACE, CLOCK_HEIGHT = X - 0.032, 0.124
ASIDE = [0.9, 0.5, 0]


def with_clock(mass=0.4, friction=0.8):
    supports = {
        "clock": {"scale": 1, "mass": mass, "friction": friction},
        "book": {"scale": 1, "mass": 0.4, "friction": 0.2},
    }
    return begin("phone_lean", supports=supports, places={"clock": [X, Y, 0], "book": ASIDE, "phone": [0.3, 0, 0]})


@pytest.fixture(scope="module")
def firm():
    return witness_of(with_clock())


@pytest.fixture
def witness(firm):
    with firm.rehearsal():
        yield firm


@pytest.fixture
def task(witness):
    return witness.task


def lean(task, degrees=65, turn=(0, 0, 0), half=PHONE[0], floor=TABLE_TOP):
    """Against the clock's near face, after a turn about the phone's own axes. `half` is then its extent uphill."""
    angle = math.radians(degrees)
    uphill, out = np.array([math.cos(angle), 0, math.sin(angle)]), np.array([-math.sin(angle), 0, math.cos(angle)])
    rise = min(TABLE_TOP + CLOCK_HEIGHT - floor, 2 * half * math.sin(angle))
    foot = np.array([FACE - rise / math.tan(angle), Y, floor])
    task.phone.place(foot + half * uphill + PHONE[2] * out, turned(turned((1, 0, 0, 0), turn), (0, -angle, 0)))
    return foot


def stands_still(task):
    idle(task, 0.3)
    return task.phone.slower_than(0.005, 0.05) and task.touch("phone", "clock").throughout


def test_the_phone_must_lean_for_ten_seconds(task):
    lean(task)
    assert verdict(idle(task, 9.95)) == (0, False, None)
    assert verdict(idle(task, 0.15)) == (100, True, "the phone leans by itself")


@pytest.mark.parametrize(("degrees", "counts"), [(44, False), (46, True), (74, True), (76, False)])
def test_the_angle_must_be_from_45_to_75_degrees(task, degrees, counts):
    lean(task, degrees)
    assert stands_still(task) and task.leans() == counts


@pytest.mark.parametrize(
    "way",
    [{"turn": (0, 0, math.pi)}, {"turn": (math.pi, 0, 0)}, {"turn": (0, 0, math.pi / 2), "half": PHONE[1]}],
    ids=["upside down", "on its screen", "on its side"],
)
def test_it_must_stand_on_the_end_with_the_button_and_lean_on_its_back(task, way):
    lean(task, **way)
    assert stands_still(task) and not task.leans()


def test_it_must_stand_on_the_table(task):
    task.body("book").place((FACE - 0.07, Y + 0.09, TABLE_TOP + 0.025), turned((1, 0, 0, 0), (math.pi / 2, 0, 0)))
    lean(task, floor=TABLE_TOP + 0.05)
    assert stands_still(task) and not task.leans()


def test_nothing_may_press_on_the_screen(task):
    edge = lean(task, 65)[0] - 2 * PHONE[2] * math.sin(math.radians(65))
    for gap, counts in ((0.001, True), (-0.0001, False)):
        task.body("book").place((edge - 0.065 - gap, Y, TABLE_TOP))
        lean(task, 65)
        task.phone.place(task.phone.pos + np.array([1e-5, 0, -1e-5]), task.phone.quat)
        assert task.leans() == counts


@pytest.mark.parametrize(("speed", "creep", "won"), [(0.004, 0.004, True), (0.006, 0, False), (0, 0.006, False)])
def test_it_may_neither_move_nor_drift(task, speed, creep, won):
    lean(task)
    idle(task, 0.2)
    pos, quat = task.phone.pos.copy(), task.phone.quat.copy()
    for share in np.linspace(0, 1, 200):
        task.phone.place(pos + np.array([0, creep * share, 0]), quat, (0, speed, 0))
        task.grade()
    assert task.success == won


@pytest.mark.parametrize(("held", "at"), [("phone", (FACE - 0.025, Y, 0.08)), ("clock", (X + 0.01, Y, 0.11))])
def test_the_robot_may_hold_neither_the_phone_nor_its_support(witness, task, held, at):
    hand, facing = witness.right, pointing(0.45) if held == "phone" else pointing(1.2, roll=math.pi / 2)
    pos = np.add(at, (0, 0, TABLE_TOP))
    hand.arm.place(hand.joints_for(pos, facing))
    hand.aim(pos, facing)
    lean(task)
    witness.run(witness.wait(0.2))
    assert task.leans()
    witness.run(hand.grip(0.4))
    assert task.touch("robot", held).ever and not task.leans()


def test_a_light_and_slick_support_slides_away():
    task = with_clock(mass=0.03, friction=0.2)
    lean(task, 65)
    assert not idle(task, 1).leans() and task.body("clock").pos[0] > X + 0.02


@pytest.mark.parametrize("scale", [0.85, 1.15])
def test_a_small_support_is_30_to_46_mm_at_its_largest(scale):
    supports = {kind: {"scale": scale, "mass": 0.02, "friction": 0.2} for kind in SMALL}
    places = {kind: [0.7, 0.1 * index, 0] for index, kind in enumerate([*SMALL, "phone"])}
    task = begin("phone_lean", supports=supports, places=places)
    for kind in SMALL:
        corners = []
        for geom in np.flatnonzero(task.model.geom_bodyid == task.model.body(kind).id):
            own = np.array([task.model.geom_size[geom], -task.model.geom_size[geom]])
            if (mesh := task.model.geom_dataid[geom]) >= 0:
                own = task.model.mesh_vert[task.model.mesh_vertadr[mesh] :][: task.model.mesh_vertnum[mesh]]
            corners += list(task.data.geom_xpos[geom] + own @ task.data.geom_xmat[geom].reshape(3, 3).T)
        assert 0.030 <= np.ptp(corners, axis=0).max() <= 0.046, kind


def test_a_phone_on_the_floor_is_lost(task):
    task.phone.place((0.5, 1.0, 0.02))
    assert verdict(idle(task, 0.2)) == (0, False, "the phone fell to the floor")


@pytest.mark.sweep
@pytest.mark.parametrize("kind", SUPPORTS)
def test_every_kind_stands_still_with_its_mass_and_the_witness_can_use_any_large_one(kind):
    own = {"scale": 1, "mass": SUPPORTS[kind].masses[1], "friction": SUPPORTS[kind].frictions[1]}
    task = begin("phone_lean", supports={kind: own}, places={kind: [0.65, -0.2, 0.3], "phone": [0.3, 0, 0]})
    assert task.model.body(kind).mass[0] == pytest.approx(own["mass"])
    assert idle(task, 0.5).body(kind).slower_than(1e-4, 1e-3)
    if kind in LARGE:
        assert list(play(task)) and task.success
