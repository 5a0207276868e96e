"""A transaction for a Redis that has reached its `maxmemory`.

Such a Redis refuses every MULTI, even one that deletes, but runs a script that asks for leave. New studies
are refused well before then, so what comes here is deletions, audit lines, and work that was accepted.
"""

from collections.abc import Sequence
from typing import Any

from redis import WatchError

from mandiscan.backend.store import Store

_DIGEST = "local function digest(key) return redis.sha1hex(redis.call('DUMP', key) or '') end\n"
# ARGV holds a digest for each watched key, then each command as its length and its words.
_COMMIT = """
for i, key in ipairs(KEYS) do if digest(key) ~= ARGV[i] then return 0 end end
local at = #KEYS + 1
while at <= #ARGV do
  local last = at + ARGV[at]
  if ARGV[at + 1] == 'EVAL' then
    local last_key = at + 3 + ARGV[at + 3]
    scripts[tonumber(ARGV[at + 2])]({unpack(ARGV, at + 4, last_key)}, {unpack(ARGV, last_key + 1, last)})
  else
    redis.call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end
return 1
"""


class ScriptedWatcher:
    """Does for `transact` what WATCH, MULTI and EXEC do."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._digests: dict[str, str] = {}

    def watch(self, *keys: str) -> None:
        for key in set(keys) - self._digests.keys():
            self._digests[key] = self._store.redis.eval(_DIGEST + "return digest(KEYS[1])", 1, key)

    def commit(self, commands: Sequence[Sequence[Any]]) -> None:
        scripts: dict[str, int] = {}
        words: list[Any] = []
        for name, *arguments in commands:
            if name == "EVAL":  # a script cannot start another, so each becomes a function
                arguments[0] = scripts.setdefault(arguments[0], len(scripts) + 1)
            command = [*name.split(), *arguments]
            words += [len(command), *command]
        functions = ", ".join(f"function(KEYS, ARGV) {script} end" for script in scripts)
        whole = f"{_DIGEST}local scripts = {{{functions}}}{_COMMIT}"
        watched = self._digests
        if not self._store.run_script(whole, len(watched), *watched, *watched.values(), *words):
            raise WatchError
