package keys

// The families of package cacheaside.
var (
	CacheEntry = declare(Family{
		Pattern: "cacheaside", Layout: "{<cache>:<key>}", Type: Hash, Role: Cache,
		Holds: "`v0`, `v1` and so on: each schema's value after `=`, or `-` for \"not found\", " +
			"and either of them after `#` and its tags' versions if it has tags; " +
			"`state`: their expiry times, the leases of loads in progress and the source version; " +
			"`timed`: present if the key may outlast a value's freshness",
		Expiry:   "with the last value, lease or source version in it",
		Bound:    "Config.MaxValueSize for each schema in use",
		Recovery: "the next Get loads it again",
	})
	CacheWake = declare(Family{
		Pattern: "cacheaside", Layout: "{<cache>:<key>}:wake", Type: Channel, Role: Cache,
		Holds:    "an empty message when a lease that somebody waits for ends",
		Bound:    "nothing is stored",
		Recovery: "waiters look again twice a second",
	})
	CacheInvalidations = declare(Family{
		Pattern: "cacheaside", Layout: "{<cache>}:invalidations", Type: Channel, Role: Cache,
		Holds:    "each key that is invalidated or set",
		Bound:    "nothing is stored",
		Recovery: "local tiers are emptied and bypassed until it is back",
	})
	CacheTag = declare(Family{
		Pattern: "cacheaside", Layout: "{<tag>}:tag", Type: String, Role: Cache,
		Holds:    "the tag's random version, which the values that carry the tag must match",
		Expiry:   "after the last value that was stored with it",
		Bound:    "22 bytes",
		Recovery: "the values that carry the tag are loaded again",
	})
	CacheTagInvalidations = declare(Family{
		Pattern: "cacheaside", Layout: "{<what>}:invalidated", Type: Channel, Role: Cache,
		Holds:    "each tag that is invalidated, for all caches; `<what>` is always `tags`",
		Bound:    "nothing is stored",
		Recovery: "local tiers forget and bypass their tagged values until it is back",
	})
)
