import os

from tests.support.environment import OFFLINE_AWS

for variable in [name for name in os.environ if name.startswith(("AWS_", "LEXSTREAM_"))]:
    del os.environ[variable]
os.environ.update(OFFLINE_AWS)
