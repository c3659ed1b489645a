package keys

// indexLost is what happens when Redis loses one of the keys that describe a shard of records.
const indexLost = "Queries and writes fail with `ErrDataLost` until `Repair` has run; `Get` works"

// The families of package record.
var (
	RecordHash = declare(Family{
		Pattern: "record", Layout: "{<store>:<shard>}:id:<id>", Type: Hash, Role: State,
		Holds: "A record's fields, with `_version` and `_created` (in milliseconds); or, once it is deleted, " +
			"only `_deleted`, the version of the deletion",
		Expiry: "`TTL` after the last write, if that is set; `KeepDeleted` after a deletion", MayPersist: true,
		Bound:    "500 fields and 1 MiB from one program",
		Recovery: "The record is not found, and any version of it is accepted. `Repair` removes its entries",
	})
	RecordState = declare(Family{
		Pattern: "record", Layout: "{<store>:<shard>}:state", Type: Hash, Role: State,
		Holds:    "The number of shards, the definitions of the indexes, and the progress of a `Backfill` or `Repair`",
		Bound:    "A line for each index",
		Recovery: indexLost,
	})
	RecordIndex = declare(Family{
		Pattern: "record", Layout: "{<store>:<shard>}:index", Type: SortedSet, Role: State,
		Holds: "`<index> <values> <ID>` for each entry of each index, and each ID after a space, in lexical order. " +
			"Like the next two keys, it has an entry with an empty name, so that its loss shows",
		Bound:    "About 1,000 entries for a record; writes, queries and `Prune` remove those of expired records",
		Recovery: indexLost,
	})
	RecordLedger = declare(Family{
		Pattern: "record", Layout: "{<store>:<shard>}:ledger", Type: Hash, Role: State,
		Holds:    "Each record's entries in the index, a line each",
		Bound:    "As the index",
		Recovery: indexLost,
	})
	RecordDeadlines = declare(Family{
		Pattern: "record", Layout: "{<store>:<shard>}:deadlines", Type: SortedSet, Role: State,
		Holds:    "The records that expire, scored by when, in milliseconds",
		Bound:    "The records in the ledger",
		Recovery: indexLost,
	})
	RecordReceipt = declare(Family{
		Pattern: "record", Layout: "{<store>:<shard>}:receipt:<id>:<field>:<request>", Type: String, Role: State,
		Holds:    "The amount and the answer of an `Add`, or the answer of an `Update`. Without an `Increment.ID` the field is empty",
		Expiry:   "`DedupWindow` for an `Increment.ID`; otherwise about two minutes",
		Bound:    "One line",
		Recovery: "A repeat of that `Add` counts again, and an `Update` whose reply is lost at that moment applies twice",
	})
)
