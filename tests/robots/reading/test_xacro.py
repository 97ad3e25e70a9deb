import pytest

from robotrl.errors import InputError
from robotrl.robots.reading import macros
from robotrl.robots.reading.macro_worker import evaluate
from tests.support.robot_files import URDF, assert_same, edited, read, refusal, written


def using(*elements):
    return edited(URDF, '<robot name="hopper">', '<robot name="hopper" xmlns:xacro="x">' + "".join(elements))


def computing(expression):
    return using(f'<xacro:property name="x" value="{expression}"/><gazebo a="${{x}}"/>')


def test_macros_includes_packages_and_arguments_expand_without_ros(tmp_path):
    root = tmp_path / "hopper [v2]"
    written(root / "package.xml", "<package><name>hopper</name></package>")
    written(root / "config/masses.yaml", "shin: {mass: 0.2}\nturn: !degrees 90")
    shin = URDF[URDF.index('<link name="shin">') : URDF.index('<link name="foot">')]
    macro = f'<xacro:macro name="shin" params="mass">{edited(shin, "0.2", "${mass}")}</xacro:macro>'
    written(root / "parts/Shin.xacro", f"<!-- first --><?xml version='1.0'?><robot>{macro}</robot>".encode("utf-16"))
    content = using(
        r'<xacro:include filename="$(find hopper)\parts\shin.xacro"/>',
        '<xacro:include filename="absent.xacro" optional="true"/>',
        '<xacro:arg name="mass" default="1"/>',
        """<xacro:property name="config" value="${xacro.load_yaml('$(find hopper)/config/masses.yaml')}"/>""",
        "<gazebo><parameters>$(find not_installed)/controllers.yaml</parameters></gazebo>",
    )
    content = edited(
        content,
        *(shin, '<xacro:shin mass="${config.shin.mass}"/>', '"2.5"', '"$(arg mass)"'),
        *("1.5707963267948966", "${config['turn']}", "0 2 0", "${' '.join([str(math.floor(i)) for i in (0, 2, 0)])}"),
    )
    assert_same(read(root / "urdf", content, xacro_args={"mass": "2.5"}), read(tmp_path, URDF))


def test_a_dollar_sign_in_plain_urdf_is_text(tmp_path):
    assert "${hip} $(id)" in read(tmp_path, edited(URDF, '"hip"', '"${hip} $(id)"')).drives


REFUSED = {
    "may not use .__class__": computing("${(lambda: ().__class__.__base__)()}"),
    "may not use .gi_code": using("""<gazebo a="$(eval ${'(i for i in [1]'+'%c' % 41}.gi_code)"/>"""),
    "name 'vars' is not defined": computing("${python.vars(python.type(python))}"),
    "without end": using('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>'),
    "bytes of memory": computing("${'a' * 2**31}"),
    "expand to more than the limit": computing("${'a' * 2**24}"),
    "entities are not expanded": using('<xacro:include filename="entities.xacro"/>'),
    "cannot find the included package://a/robot.urdf": using('<xacro:include filename="$(find a)/robot.urdf"/>'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_expressions_and_includes_are_bounded(tmp_path, cause):
    written(tmp_path / "entities.xacro", '<!DOCTYPE robot [<!ENTITY a "b">]><robot/>')
    assert cause in refusal(tmp_path, REFUSED[cause])


@pytest.mark.parametrize(
    "expression", ["(i for i in [1]).gi_frame", "[__import__ for i in [1]]", "'{0.real}'.format(1)", "str.format"]
)
def test_an_expression_reaches_only_plain_data(expression):
    assert evaluate("'{:.1f}'.format(length.real).upper()", {"length": 2}) == "2.0"
    with pytest.raises(InputError, match="may not"):
        evaluate(expression, {"str": str})


def test_an_endless_expression_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(macros, "MAX_XACRO_SECONDS", 1)
    assert "longer than the limit of 1 s" in refusal(tmp_path, computing("${9**9**9}"))


def test_a_misspelt_argument_is_refused(tmp_path):
    content = using('<xacro:arg name="prefix" default=""/>')
    assert "no xacro argument 'prefx'; it has: prefix" in refusal(tmp_path, content, xacro_args={"prefx": "a"})
    assert "not xacro" in refusal(tmp_path, URDF, xacro_args={"prefix": "a"})
