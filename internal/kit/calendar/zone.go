package calendar

import (
	"fmt"
	"time"
)

// Describe returns a zone as it is stored with data that depends on it, such as
// "Europe/Paris(+0100,+0200)". A name alone would not do: "Local" differs between
// hosts, and a fixed zone can be called anything.
func Describe(zone *time.Location) string {
	offset := func(month time.Month) string { return Date(2024, month, 1).UTC().In(zone).Format("-0700") }
	return fmt.Sprintf("%s(%s,%s)", zone, offset(time.January), offset(time.July))
}
