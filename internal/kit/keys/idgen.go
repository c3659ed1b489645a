package keys

// The families of package idgen.
var (
	IDGenNodes = declare(Family{
		Pattern: "idgen", Layout: "{<space>}:nodes", Type: Hash, Role: State,
		Holds: "the settings; `floor`, above which all IDs are stamped; " +
			"and for each node number `owner floor ceiling`, in Unix milliseconds",
		Bound:    "one field for each node number, at most 4,096",
		Recovery: "made anew by the next renewal, with a floor above every earlier ceiling",
	})
	IDGenSequence = declare(Family{
		Pattern: "idgen", Layout: "{<sequence>}:next", Type: String, Role: State,
		Holds:    "the first number that no block has included",
		Bound:    "one integer",
		Recovery: "`ErrNoSequence` until `CreateSequence` is given a number above all that were handed out",
	})
)
