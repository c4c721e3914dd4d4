"""Pieces that, repeated in one long line, make the rules work hardest."""

HOSTILE = [
    b"password=", b"password=a1 ", b'password="', b"password='a", b"\\", b"token: \\\\\\\\", b"a://b:c@",
    b"-eyJaaaaaaaaaaaa", b"curl ", b"Cookie: a=", b"-----BEGIN PRIVATE KEY-----",
    b"-----END PRIVATE KEY-----", b"[mmwd-recall:0123abcd]", b'[mmwd-recall:0123abcd]\\\\n\\"', b"key a1",
    b"\\n[mmwd-recall-end:0123abcd]", b"Bearer ", b"secret.a1.", b"ghp_",
    b"password is a1 ", "пароль ".encode(), b"secret set ", b"key a1b2c3", b"1 is the key ", b"login: a/b1 ",
    b"a|key|b\\n", b"a,password\\nb,c\\n", b"password  ", b"INTO a (key) VALUES (", b":5432:a:b:", b"\\u001b[0mkey",
    b"Oi8v", b"cGFzc3dvcmQ", b"kind: Secret\\ndata:\\n ", b"mnemonic abc ", b"value: a1b2c3d4 key ", b'login("a1",',
    b"echo a | sudo -S ", b"sk-ant-", b"/hooks/", b"password=" + b"a-" * 100 + b"! ",
]  # fmt: skip
