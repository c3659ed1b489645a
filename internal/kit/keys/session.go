package keys

// SessionLogins is the family of package session.
var SessionLogins = declare(Family{
	Pattern: "session", Layout: "{<store>:<owner>}:logins", Type: Hash, Role: State,
	Holds: "One player's sessions; the owner is a digest of the player's ID. `<ID>` has the token's SHA-256, " +
		"the times, the player and the device, and `<ID>:data` has the encoded data",
	Expiry:   "with the player's last session",
	Bound:    "`MaxDevices` sessions of 64 KiB of data each",
	Recovery: "The player is logged out",
})
