package keys

// The families of package script.
var (
	ScriptData = declare(Family{
		Pattern: "script", Layout: "{<space>:<scope>}:key:<key>", Type: Any, Role: State,
		Holds:    "Whatever your script writes to one of its `Keys`",
		Expiry:   "as your script decides",
		Bound:    "up to your script",
		Recovery: "Your script finds no key, and repeats still get their first answers",
	})
	ScriptReceipt = declare(Family{
		Pattern: "script", Layout: "{<space>:<scope>}:id:<digest>", Type: String, Role: State,
		Holds: "The receipt of one call, named by a digest of its script's `Name` and its ID: " +
			"a digest of its `Args`, then its answer",
		Expiry:   "`DedupWindow` after the call first ran",
		Bound:    "16 bytes and a reply of up to 64 KiB",
		Recovery: "A repeat of that call runs the script again",
	})
)
