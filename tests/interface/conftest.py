import pytest

pytest.register_assert_rewrite("driving")


@pytest.fixture
def model(cloglog):
    """A saved model with a factor and a number."""
    line = "fit budworm.csv 'dead/n ~ sex + log(dose)' --intervals wald --save model.json"
    assert cloglog(line).status == 0
    return "model.json"


@pytest.fixture
def drawn(workdir, monkeypatch):
    """The axes of every figure that is saved."""
    from matplotlib.figure import Figure

    axes, save = [], Figure.savefig

    def keep(figure, *arguments, **options):
        axes.extend(figure.axes)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return axes
