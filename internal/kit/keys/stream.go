package keys

// The families of the stream package. Each partition has a hash tag of its own.
var (
	StreamEntries = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:entries", Type: Stream, Role: State,
		Holds:    "the messages: fields rr.id, rr.key, rr.payload and the message's own",
		Bound:    "Config.MaxBacklog; workers trim what every group has finished",
		Recovery: "unfinished messages are lost; workers report that, and make the stream and their groups again",
	})
	StreamMeta = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:meta", Type: Hash, Role: State,
		Holds: "the number of partitions, each group's term and count of dead letters, whether a worker waits, " +
			"and what shows that another key is lost",
		Bound:    "ten fields, and five a group",
		Recovery: "written again on the next use; workers cancel their handlers and read their entries again",
	})
	StreamGroups = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:groups", Type: Hash, Role: State,
		Holds:    "group -> its mode, how many entries wait for a retry, and the oldest of them",
		Bound:    "one field a group, until DeleteGroup",
		Recovery: "written again by each group's workers; until then nothing is trimmed and Stats fails",
	})
	StreamDelayed = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:delayed", Type: Stream, Role: State,
		Holds:    "messages whose time has not come: field rr.due, in microseconds, and then the message's",
		Bound:    "Config.MaxBacklog",
		Recovery: "they are lost; a worker reports that",
	})
	StreamSchedule = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:schedule", Type: SortedSet, Role: State,
		Holds:    "the IDs of the delayed entries, by due time in microseconds",
		Bound:    "Config.MaxBacklog",
		Recovery: "workers make it again from the delayed entries",
	})
	StreamSeen = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:seen:<id>", Type: String, Role: State,
		Holds:    "a mark that a Message.ID has been published: how often the partition had lost messages by then",
		Expiry:   "Config.DedupWindow",
		Bound:    "one key for each ID in the window",
		Recovery: "a repeat is added again, with the same ID",
	})
	StreamAttempts = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:group:<group>:attempts", Type: Hash, Role: State,
		Holds:    "entry ID -> attempts, crashes, outages and whether it is running; only for entries that have failed",
		Bound:    "the group's backlog",
		Recovery: "attempts are counted afresh",
	})
	StreamRetries = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:group:<group>:retries", Type: SortedSet, Role: State,
		Holds:    "the IDs of the entries that wait for a retry, by due time in microseconds",
		Bound:    "the group's backlog",
		Recovery: "the group goes back to its oldest unfinished message",
	})
	StreamPinned = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:group:<group>:pinned", Type: SortedSet, Role: State,
		Holds:    "the same IDs by age, so that trimming spares them",
		Bound:    "the group's backlog",
		Recovery: "the group goes back to its oldest unfinished message",
	})
	StreamDead = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:group:<group>:dead", Type: Stream, Role: State,
		Holds:    "dead letters: fields rr.error, rr.attempts, rr.entry and then the message's",
		Bound:    "Config.MaxBacklog, which counts them; only Redrive and Purge remove them",
		Recovery: "they are lost; a worker reports that, and until then listing them fails",
	})
	StreamMembers = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:group:<group>:members", Type: Hash, Role: Transient,
		Holds:    "consumer -> when it counts as dead, its latest request's number, and whether it takes work",
		Bound:    "one field a worker; live workers remove the dead",
		Recovery: "written again within a second; an owner keeps its partition",
	})
	StreamOwner = declare(Family{
		Pattern: "stream", Layout: "{<stream>:<partition>}:group:<group>:owner", Type: String, Role: State,
		Holds:    "the consumer that leases the partition, for as long as it is a live member; ordered groups only",
		Bound:    "one name",
		Recovery: "the owner cancels its handlers and the partition is leased again",
	})
	StreamWake = declare(Family{
		Pattern: "stream", Layout: "{<stream>}:wake", Type: Channel, Role: Transient,
		Holds:    "the number of a partition that has work for idle workers",
		Bound:    "one message each time a partition stops being idle",
		Recovery: "workers also look once a second",
	})
)
