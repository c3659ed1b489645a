package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
)

const moduleRoot = "../../.."

var (
	footnoteLine = regexp.MustCompile(`(?m)^(\[\^[\w-]+\]): (.*)$`)
	footnoteMark = regexp.MustCompile(`\[\^[\w-]+\]`)
	citedTest    = regexp.MustCompile("`(?:([\\w/]+)\\.)?(Test[A-Z]\\w*)`") // a folder and a function
)

func TestEveryCellOfTheGuaranteesCitesATestThatExists(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(moduleRoot, "docs/guarantees.md"))
	require.NoError(t, err)
	assert.Empty(t, pageFlaws(t, string(page)))
	for _, family := range keys.All() {
		assert.Contains(t, string(page), "\n| ["+family.Pattern+"](", "a pattern has no row")
	}
}

func TestAnUnbackedGuaranteeIsFound(t *testing.T) {
	const page = "| Pattern | Lost reply |\n|---|---|\n| lock | holds[^a] |\n\n" +
		"[^a]: `internal/test/chaos.TestAnUnbackedGuaranteeIsFound`\n"
	require.Empty(t, pageFlaws(t, page))
	for _, c := range []struct{ old, replacement, flaw string }{
		{"IsFound`", "Is`", "does not exist"},
		{"internal/test/chaos.", "lock.", "does not exist"},
		{"internal/test/chaos.", "", "does not exist"},
		{"holds[^a] |", "holds |", "cites no test"},
		{"holds[^a] |", "holds[^b] |", "[^b] names no test"},
		{"`internal/test/chaos.TestAnUnbackedGuaranteeIsFound`", "trust us", "[^a] names no test"},
		{"| lock | holds[^a] |", "| lock[^a] |", "has 0 cells"},
		{"| Pattern |", "| Package |", "no table"},
		{"\n\n", "\n\n[^b]: `lock.TestMain`\n", "[^b] is not used"},
	} {
		assert.Contains(t, strings.Join(pageFlaws(t, strings.Replace(page, c.old, c.replacement, 1)), "\n"), c.flaw)
	}
}

func pageFlaws(t *testing.T, page string) (flaws []string) {
	t.Helper()
	for _, cited := range citedTest.FindAllStringSubmatch(page, -1) {
		if !testExists(t, cited[1], cited[2]) {
			flaws = append(flaws, cited[0]+" does not exist")
		}
	}
	text, backed := footnoteLine.ReplaceAllString(page, ""), map[string]bool{}
	for _, note := range footnoteLine.FindAllStringSubmatch(page, -1) {
		backed[note[1]] = citedTest.MatchString(note[2])
		if !strings.Contains(text, note[1]) {
			flaws = append(flaws, note[1]+" is not used")
		}
	}
	for _, mark := range footnoteMark.FindAllString(text, -1) {
		if !backed[mark] {
			flaws = append(flaws, mark+" names no test")
		}
	}
	return append(flaws, tableFlaws(text)...)
}

func tableFlaws(text string) (flaws []string) {
	_, table, found := strings.Cut(text, "| Pattern |")
	if !found {
		return []string{"there is no table of patterns"}
	}
	table, _, _ = strings.Cut(table, "\n\n")
	cellsOf := func(row string) []string { return strings.Split(strings.Trim(row, "| "), "|") }
	rows := strings.Split(table, "\n")
	faults := cellsOf(rows[0])
	for _, row := range rows[2:] {
		cells := cellsOf(row)
		if len(cells)-1 != len(faults) {
			flaws = append(flaws, fmt.Sprintf("%s has %d cells for %d faults", cells[0], len(cells)-1, len(faults)))
			continue
		}
		for i, cell := range cells[1:] {
			if !footnoteMark.MatchString(cell) {
				flaws = append(flaws, fmt.Sprintf("%s cites no test for %s", cells[0], faults[i]))
			}
		}
	}
	return flaws
}

func testExists(t *testing.T, folder, name string) bool {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(moduleRoot, folder, "*_test.go"))
	require.NoError(t, err)
	return slices.ContainsFunc(files, func(file string) bool {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		return strings.Contains(string(source), "\nfunc "+name+"(")
	})
}
