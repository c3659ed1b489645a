// Package presence knows who is online, and in which rooms.
//
// Each of a player's devices sends [Tracker.Heartbeat] more often than [Config.TTL]
// and names the rooms it is in, such as a lobby or a region. A player is online while
// any device is, and in a room while any device is. A device that falls silent expires
// by itself, so a server that dies leaves nothing to clean up.
//
// # Guarantee
//
// Lookups, counts and listings never include a device whose TTL has run out, by Redis's
// clock. Each arrival and departure, expiry included, makes exactly one [Event], however
// many servers notice it. Every [Tracker.Watch] gets each event once, in order for any
// one player, or else a [Resync].
//
// Presence trails the truth by up to a TTL, and rooms hold whoever a heartbeat put there.
// Use it to show things. It must not decide permissions.
//
// # Outage
//
// [Tracker.Lookup] gives [Unknown], never [Offline], for players whom Redis could not be
// asked about. Counts and listings fail with [redrally.ErrUnavailable]. Watchers wait and
// then catch up. After an outage longer than the TTL, everybody has expired, and comes
// back with the next heartbeat. [redrally.ErrOverloaded] is handled as an outage is.
//
// # Lost reply
//
// Heartbeat and Disconnect are sent once, since a late second copy could undo what
// followed it, and may return [redrally.ErrOutcomeUnknown]. Carry on: the next heartbeat,
// or the TTL, puts things right.
//
// # Failover and loss of data
//
// Presence starts afresh. Players are offline until their next heartbeat, which restores
// their rooms too. Last-seen times are lost. Watchers get a Resync in place of departures.
//
// If Redis evicts one of several keys that belong together, the next call to notice logs
// a warning and removes the others. A sixteenth of the players then start afresh.
package presence
