-- Withdraws a waiting ticket.
-- KEYS: the pool's.
-- ARGV: the ticket's ID, its outcome channel.
-- Reply: the ID of its match if it is too late, or else ''.
-- Error: KIND.
--include kind.lua

local id, outcome = unpack(ARGV)

local ticket = load_ticket(id)
if not ticket then
  return wrong_kind(id, 'ticket') or ''
end
if is_waiting(ticket) then
  retire(ticket, CANCELED, now + MEMORY)
  announce(outcome)
end
return ticket.state == MATCHED and ticket.match or ''
