package keys

// The families of package lock. A semaphore is a lock whose limit is above one.
var (
	LockState = declare(Family{
		Pattern: "lock", Layout: "{<name>:<key>}:state", Type: String, Role: State,
		Holds: "`<last fence> <limit> <held until> <queued until> <holder>`, times in Unix microseconds; " +
			"a holder or waiter is a 22-byte token, a 22-byte inbox and a label",
		Expiry: "10 s after the last lease, place in the queue or tombstone has ended",
		Bound:  "one short string",
		Recovery: "a lock is free at once, and its holder is told at the next renewal; a semaphore keeps its holders; " +
			"fences go on from Redis's clock",
	})
	LockQueue = declare(Family{
		Pattern: "lock", Layout: "{<name>:<key>}:queue", Type: SortedSet, Role: State,
		Holds:    "waiters, scored by order of arrival",
		Expiry:   "with the last place in the queue or tombstone",
		Bound:    "10,000 waiters",
		Recovery: "waiters queue again, in a new order",
	})
	LockDeadlines = declare(Family{
		Pattern: "lock", Layout: "{<name>:<key>}:deadlines", Type: SortedSet, Role: State,
		Holds:    "when each waiter's place lapses and, as a negative score, when each tombstone does",
		Expiry:   "with the last place in the queue or tombstone",
		Bound:    "the waiters, and one tombstone for each acquire of the last minute that went unanswered",
		Recovery: "waiters queue again, in a new order",
	})
	LockHolders = declare(Family{
		Pattern: "lock", Layout: "{<name>:<key>}:holders", Type: SortedSet, Role: State,
		Holds:    "a semaphore's holders, scored by the end of their leases",
		Expiry:   "with the last lease",
		Bound:    "the semaphore's limit, at most 10,000",
		Recovery: "no permit is granted until the last lease would have ended, and the holders are told at their next renewal",
	})
	LockGrants = declare(Family{
		Pattern: "lock", Layout: "{<name>}:grants:<inbox>", Type: Channel, Role: Transient,
		Holds:    "`<token> <fence> <deadline>` when one of a Locker's waiters is given its lock",
		Bound:    "one message for each hand-over",
		Recovery: "the waiter finds out when it next renews its place",
	})
)
