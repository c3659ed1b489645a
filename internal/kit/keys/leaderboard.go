package keys

// BoardFamilies are the keys of one leaderboard.
type BoardFamilies struct {
	Live, Next BoardSide // Next is the board that a rebuild is filling
	Lease      *Family
}

// BoardSide is one complete copy of a leaderboard.
type BoardSide struct {
	Meta, Scores, Players, Bans, Marks, OldMarks *Family
}

// The leaderboard's families.
var (
	Board       = declareBoard("{<board>}:")
	SeasonBoard = declareBoard("{<board>}:season:<season>:")

	Seasons = declare(Family{
		Pattern: "leaderboard", Layout: "{<board>}:seasons", Type: Hash, Role: Derived,
		Holds: "`schedule`, the period and time zone; `since`, when Redis first saw the series; " +
			"`removed`, the start of the latest season removed",
		Bound:    "three fields, and one for each removed season that was sealed before `since`",
		Recovery: "made again; seasons already begun are not complete until rebuilt, and removed ones are not known as such",
	})
	SeasonsDue = declare(Family{
		Pattern: "leaderboard", Layout: "{<board>}:seasons:due", Type: SortedSet, Role: Derived,
		Holds: "the seasons not yet confirmed, by the time they are sealed",
		Bound: "emptied by `Seasons.Run`", Recovery: "restored from its copy; if that is gone too, rebuild or seal each season",
	})
	SeasonsDueCopy = declare(Family{
		Pattern: "leaderboard", Layout: "{<board>}:seasons:due:copy", Type: SortedSet, Role: Derived,
		Holds: "the same, so that losing one key leaves no season unpaid",
		Bound: "emptied by `Seasons.Run`", Recovery: "restored from `seasons:due`",
	})
	SeasonsKept = declare(Family{
		Pattern: "leaderboard", Layout: "{<board>}:seasons:kept", Type: SortedSet, Role: Derived,
		Holds: "the confirmed seasons, by the time they ended",
		Bound: "`Retention`, enforced by `Seasons.Run`", Recovery: "delete old seasons by hand",
	})
)

func declareBoard(stem string) BoardFamilies {
	const rebuild = "`ErrDataLost` until rebuilt"
	live := func(name string, kind Type, holds, bound string) *Family {
		return declare(Family{
			Pattern: "leaderboard", Layout: stem + name, Type: kind, Role: Derived,
			Holds: holds, Bound: bound, Recovery: rebuild,
		})
	}
	next := func(name string, kind Type) *Family {
		return declare(Family{
			Pattern: "leaderboard", Layout: stem + "next:" + name, Type: kind, Role: Derived,
			Holds: "`" + name + "` of the board being rebuilt",
			Bound: "removed by the first call after the lease ends", Recovery: "the rebuild fails",
		})
	}
	return BoardFamilies{
		Live: BoardSide{
			Meta:     live("meta", Hash, "settings and state", "a dozen fields"),
			Scores:   live("scores", SortedSet, "real scores, with members that order ties", "one for each player; `MaxSize`"),
			Players:  live("players", Hash, "each player's standing", "one for each player; `MaxSize`"),
			Bans:     live("bans", Set, "banned players", "one for each ban"),
			Marks:    live("marks", Set, "a hash of each recently counted (match, player)", "about one `DedupWindow` of results"),
			OldMarks: live("marks:old", Set, "the marks before those", "about one `DedupWindow` of results"),
		},
		Next: BoardSide{
			Meta: next("meta", Hash), Scores: next("scores", SortedSet), Players: next("players", Hash),
			Bans: next("bans", Set), Marks: next("marks", Set), OldMarks: next("marks:old", Set),
		},
		Lease: declare(Family{
			Pattern: "leaderboard", Layout: stem + "rebuild", Type: String, Role: Derived,
			Holds: "the ID of the running rebuild", Expiry: "15 s, renewed",
			Bound: "one ID", Recovery: "the rebuild fails",
		}),
	}
}
