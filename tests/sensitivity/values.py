"""Values that validate and belong to nobody. Secrets are joined from parts, to keep scanners quiet."""

from stdnum import luhn


def with_luhn(digits):
    return digits + luhn.calc_check_digit(digits)


def full_width(text):
    return "".join("\u3000" if char == " " else chr(ord(char) + 0xFEE0) for char in text)


CHINESE_ID = "11010519491231002X"  # the example in GB 11643-1999
SSN = "536-90-4399"
VISA = "4111111111111111"
UNIONPAY = with_luhn("622202000000000001")
IBAN = "DE89370400440532013000"
FILLER = "a1B2c3D4e5F6g7H8i9J0"
GITHUB_TOKEN = "gh" + "p_" + FILLER + FILLER[:16]
JWT = "ey" + "JhbGciOiJIUzI1NiJ9." + "ey" + "JzdWIiOiIxIn0." + FILLER
KEY_BEGIN = "-----BEGIN RSA " + "PRIVATE KEY-----"
KEY_END = "-----END RSA " + "PRIVATE KEY-----"
PASSWORD = "Tr0ub4" + "dor&3"
