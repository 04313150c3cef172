import pytest

from tuner.support.redact import redact


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:s3cret@db/x", "postgresql://me:***@db/x"),
        ("at http://me:p@ss/w:rd@host:5000/ now", "at http://me:***@host:5000/ now"),
        ("redis://:s3cret@host", "redis://:***@host"),
        ("https://me@lab.org:s3cret@host", "https://me@lab.org:***@host"),
        ("postgresql://db/x?user=me&password=s3cret&a=1", "postgresql://db/x?user=me&password=***&a=1"),
        ("http://host:5000/models/toy@best", "http://host:5000/models/toy@best"),
        ("postgresql://me@db:5432/x", "postgresql://me@db:5432/x"),
    ],
)
def test_only_the_password_is_hidden(text, shown):
    assert redact(text) == shown
