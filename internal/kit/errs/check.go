package errs

// CheckText refuses a name, key or ID that is empty or longer than limit bytes.
// The error begins with what, such as "Config.Name" or "player ID".
func CheckText(what, text string, limit int) error {
	switch {
	case text == "":
		return Invalidf("%s is empty", what)
	case len(text) > limit:
		return Invalidf("%s is %d bytes long; the limit is %d", what, len(text), limit)
	}
	return nil
}

// CheckSize is [CheckText] for text that may be empty.
func CheckSize(what, text string, limit int) error {
	if text == "" {
		return nil
	}
	return CheckText(what, text, limit)
}

// CheckRange refuses a count or a duration that is not between least and most,
// inclusive. The error begins with what, such as "Config.TTL".
func CheckRange[N ~int | ~int64](what string, value, least, most N) error {
	if value < least || value > most {
		return Invalidf("%s is %v; it must be from %v to %v", what, value, least, most)
	}
	return nil
}
