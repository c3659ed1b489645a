package keys

// The families of game/feed.
var (
	FeedWindow = declare(Family{
		Pattern: "feed", Layout: "{<feed>:<channel>}:window", Type: Hash, Role: State,
		Holds: "a channel's recent events by sequence number, the newest one's cursor (`head`) and the `oldest` number; " +
			"each recent message's ID (`id:<ID>`), and the order in which to forget them (`due:<n>`, `first_due`, `next_due`)",
		Expiry:   "Config.TTL after the last append; extended while followed",
		Bound:    "Config.MaxSize events, and the IDs of one Config.DedupWindow; each append trims",
		Recovery: "the events and IDs are gone; followers are told of a gap",
	})
	FeedNews = declare(Family{
		Pattern: "feed", Layout: "{<feed>:<channel>}:news", Type: Channel, Role: Transient,
		Holds:    "each appended event, or an empty message in place of a large one",
		Bound:    "4 KiB a message",
		Recovery: "followers read the window",
	})
)
