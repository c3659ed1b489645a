package calendar_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/calendar"
)

func TestADayStartsAtItsFirstInstant(t *testing.T) {
	// Havana and Beirut change their clocks at midnight, and Lord Howe by half an hour.
	for _, name := range []string{"UTC", "America/Havana", "Asia/Beirut", "Europe/Berlin", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		for day := calendar.Date(2024, 1, 1); day < calendar.Date(2042, 1, 1); day++ {
			start := day.Start(zone)
			require.Equal(t, day, calendar.DayOf(start, zone), "%s in %s", day, name)
			require.Equal(t, day-1, calendar.DayOf(start.Add(-time.Nanosecond), zone), "%s in %s", day, name)
		}
	}
}

func TestWeeksAndMonthsCrossTheYear(t *testing.T) {
	eve := calendar.Date(2024, 12, 31)
	assert.Equal(t, "2025-W01", eve.WeekName())
	assert.Equal(t, "2024-12-30", eve.Monday().String())
	assert.Equal(t, "2024-12-30", calendar.Date(2025, 1, 5).Monday().String())
	assert.Equal(t, "2026-W53", calendar.Date(2027, 1, 1).WeekName())
	assert.Equal(t, "2025-02-01", eve.Month(2).String())
	assert.Equal(t, "2024-12", eve.Month(0).MonthName())
}
