"""encrypting.py SECONDS: spends that long in each of several assembly routines of OpenSSL."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support import cpu_time, done, ready, seconds_argument

KEY, NONCE = bytes(range(32)), bytes(16)
TEXT, OUTPUT = bytes(1 << 20), bytearray(2 << 20)
AES = algorithms.AES(KEY)


def aes_ctr():
    Cipher(AES, modes.CTR(NONCE)).encryptor().update_into(TEXT, OUTPUT)


def aes_xts():
    Cipher(AES, modes.XTS(NONCE)).encryptor().update_into(TEXT, OUTPUT)


def aes_gcm():
    Cipher(AES, modes.GCM(NONCE)).encryptor().update_into(TEXT, OUTPUT)


def chacha20():
    Cipher(algorithms.ChaCha20(KEY, NONCE), None).encryptor().update_into(TEXT, OUTPUT)


CIPHERS = [aes_ctr, aes_xts, aes_gcm, chacha20]
for cipher in CIPHERS:
    cipher()
ready()
for cipher in CIPHERS:
    end = cpu_time() + seconds_argument()
    while cpu_time() < end:
        cipher()
done()
