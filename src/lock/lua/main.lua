-- One request on one lock. docs/architecture.md describes the keys.
--
-- build.rs puts each included file in place of its line. Redis builds a function anew whenever a
-- run passes its definition, which shows in a hand-off, so a branch includes only what it needs.

include 'load'

local reply
include 'shortcut'
if not reply then
  include 'request'
end

include 'save'
return cjson.encode(reply)
