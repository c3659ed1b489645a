package keys

// countLost is what happens when Redis loses one of a log's HyperLogLogs.
const countLost = "Counts that need it fail with `ErrDataLost`; record the visits again, and call `MarkRepaired`"

// The families of package activity.
var (
	ActivityLedger = declare(Family{
		Pattern: "activity", Layout: "{<log>}:ledger", Type: SortedSet, Role: Derived,
		Holds: "The time zone in which the log's days begin, scored `inf`; each HyperLogLog's name, scored by its expiry " +
			"in milliseconds; and `lost <name>` for one that was lost and made again",
		Expiry:   "with the log's last key",
		Bound:    "44 names for each day kept; visits remove those that have expired",
		Recovery: "Made again by the next visit; the loss of an older HyperLogLog then goes unnoticed",
	})
	ActivityDay = declare(Family{
		Pattern: "activity", Layout: "{<log>}:day:<date>", Type: String, Role: Derived,
		Holds:    "A HyperLogLog of the day's players",
		Expiry:   "`KeepDays` after the day",
		Bound:    "12 KB",
		Recovery: countLost,
	})
	ActivityMonth = declare(Family{
		Pattern: "activity", Layout: "{<log>}:month:<month>", Type: String, Role: Derived,
		Holds:    "A HyperLogLog of the month's players",
		Expiry:   "`KeepDays` after the month",
		Bound:    "12 KB",
		Recovery: countLost,
	})
	ActivityCohort = declare(Family{
		Pattern: "activity", Layout: "{<log>}:cohort:<date>:<n>", Type: String, Role: Derived,
		Holds:    "A HyperLogLog of those who joined on the date and played n days later; for 0, of all who joined",
		Expiry:   "`KeepDays` after the date",
		Bound:    "12 KB, and 42 keys for a date",
		Recovery: countLost,
	})
	ActivityPlayer = declare(Family{
		Pattern: "activity", Layout: "{<log>}:player:<player>", Type: String, Role: Derived,
		Holds:    "Six digits for the first day since 1970, divided by eight; then a bit for each day",
		Expiry:   "`KeepDays` after the player's last visit",
		Bound:    "46 bytes for each year from the first visit to the last",
		Recovery: "The player seems never to have come; record the visits again",
	})
	ActivityUnion = declare(Family{
		Pattern: "activity", Layout: "{<log>}:union", Type: String, Role: Derived,
		Holds:    "A HyperLogLog of a range of days, while it is being counted",
		Bound:    "12 KB; deleted by the script that makes it",
		Recovery: "Nothing is lost",
	})
)
