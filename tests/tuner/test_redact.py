import pytest

from tuner.support.redact import is_secret_name, redact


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
        ("https://h/a?token=s3cret&monkey=1&keyword=2", "https://h/a?token=***&monkey=1&keyword=2"),
        (
            "https://h?apiKey=s3&API_KEY=s3&apikey=s3&a[secret]=s3",
            "https://h?apiKey=***&API_KEY=***&apikey=***&a[secret]=***",
        ),
        ("https://h?next=https://i?key=s3cret", "https://h?next=https://i?key=***"),
        ("https://h/#access_token=s3cret", "https://h/#access_token=***"),
        ("https://${env:WHO}:s3cret@h?key=${env:KEY}", "https://${env:WHO}:***@h?key=${env:KEY}"),
    ],
)
def test_only_the_secret_is_hidden(text, shown):
    assert redact(text) == shown


def test_a_name_is_secret_by_its_last_word():
    secret = ["key", "api_key", "APIKey", "hfToken", "HF_TOKEN", "db.password", "client-secret"]
    plain = ["monkey", "MONKEY", "key_dim", "tokens", "secretary"]
    assert [name for name in secret + plain if is_secret_name(name)] == secret
