"""Secrets made by a seeded generator, in the forms in which logs and tables hold them."""

import string

_FORMS = [
    "deploy --password {0} --force",
    "deploy --api-key={0}",
    '["run", "--token", "{0}"]',
    "mysql -u root -p{0} shop",
    "sshpass -p {0} ssh db",
    "curl -s -u bo:{0} https://example.com",
    "java -Ddb.password={0} -jar a.jar",
    "Authorization: Basic {0}==",
    "authorization: token {0}",
    "sent Bearer {0}",
    "X-Api-Key: {0}",
    "X-Auth-Token: {0}",
    "Cookie: theme=dark; sid={0}; lang=en",
    "Set-Cookie: s={0}; Path=/; HttpOnly",
    "redis://:{0}@cache:6379/0",
    "https://{0}@git.example.com/a.git",
    "postgres://app:{0}@db/shop",
    "app:{0}@tcp(db:3306)/shop",
    "https://b.example.com/a.csv?X-Amz-Expires=60&X-Amz-Signature={0}",
    "https://b.example.com/a.csv?sv=2024&sig={0}%3D",
    "GET /cb?next=%2Fa%3Faccess_token%3D{0}%26a",
    "https://hooks.slack.com/services/T01/B02/{0}",
    '{{"user": "bo", "clientSecret": "{0}"}}',
    "{{'refresh_token': '{0}'}}",
    '{{"name": "DB_PASSWORD", "value": "{0}"}}',
    "aws_secret_access_key: {0}",
    "passphrase = {0}",
    "<password>{0}</password>",
    "AccountName=a;AccountKey={0}==;",
    "CREATE USER bo IDENTIFIED BY '{0}'",
    "my password is {0}, please help",
    "curl -s -b 'lang=en; sid={0}' https://example.com",
    "rediss://default:p@ss/{0}@cache:6380/0",
    "Server=db;Password=my own {0};Encrypt=true",
    "db:\n  password: tin can {0}\n  port: 5",
    "headers=[(b'x-api-key', b'{0}'), (b'a', b'b')]",
    'binds [["password", "{0}"]]',
    "[password] => {0}",
    "POST user%5Bpassword%5D={0}&a=1",
    "GET /a?q=%7B%22password%22%3A%22{0}%22%7D",
    "&quot;api_key&quot;: &quot;{0}&quot;",
    r"body {{\x22password\x22:\x22{0}\x22}}",
    "MAPBOX_KEY={0}",
    "AUTH {0}",
    "aws configure set aws_secret_access_key {0}",
    "curl -sSu bo:{0} https://example.com",
    "ldapsearch -D cn=bo -w {0}",
    "sqlcmd -U sa -P {0}",
    "jdbc:oracle:thin:bo/{0}@db:1521:shop",
    '{{"X-Api-Key": ["{0}"]}}',
    'password: Some("{0}")',
    "password\N{FULLWIDTH COLON}{0}",
    "\x1b[36mapi_key\x1b[0m={0}",
    "\x1b[36mpassword=\x1b[0m{0}",
    "\x1b[3mtoken\x1b[0m\x1b[2m=\x1b[0m{0}",
    "role_id=web secret_id={0}",
    "cookies={{'lang': 'en', 'sessionid': '{0}'}}",
    'Authorization: Digest username="bo", response="{0}"',
    "next=postgres%3A%2F%2Fbo%3A{0}%40db%2Fshop",
    r"postgres:\/\/bo:{0}@db\/shop",
    "DB_PASSWORD_PROD={0} API_KEY_V2={0}",
    "client-key-data: {0}",
    '<wsse:Password Type="text">{0}</wsse:Password>',
    "hashed $2b$12${0}{0}",
    "found ghp_{0}",
    "found sk_live_{0}",
    "found eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJibyJ9.{0}",
    "-----BEGIN PRIVATE KEY-----\n{0}\n-----END PRIVATE KEY-----",
]


def random_text(chance, length):
    characters = [
        chance.choice(string.digits),
        *chance.choices(string.ascii_letters + string.digits, k=length - 1),
    ]
    return "".join(chance.sample(characters, length))


def card_number(chance):
    prefix, length = chance.choice([("4", 16), ("53", 16), ("37", 15), ("6011", 16)])
    digits = prefix + "".join(chance.choices(string.digits, k=length - 1 - len(prefix)))
    weighted = (int(digit) * (2 - i % 2) for i, digit in enumerate(reversed(digits)))
    return digits + str(-sum(value - 9 * (value > 9) for value in weighted) % 10)


def planted(chance):
    """Return a text in each form, with its secret."""
    secrets = [random_text(chance, chance.randint(20, 40)) for _ in _FORMS]
    plain, card = card_number(chance), card_number(chance)
    grouped = " ".join(
        [card[:4], card[4:10], card[10:]] if len(card) == 15 else (card[i : i + 4] for i in (0, 4, 8, 12))
    )
    return [
        *((form.format(secret), secret) for form, secret in zip(_FORMS, secrets, strict=True)),
        (f"charged {plain} twice", plain),
        (f"card of order 2025 {grouped}", grouped),
    ]
