package compare

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/benchmarks/internal/figures"
)

// AtLeast prints a figure against its lower bound, if that is not zero.
func AtLeast(b *testing.B, what string, got, want float64) {
	b.Helper()
	judge(b, what, got, ">=", want, got >= want)
}

// AtMost prints a figure against its upper bound, if that is not zero.
func AtMost(b *testing.B, what string, got, want float64) {
	b.Helper()
	judge(b, what, got, "<=", want, got <= want)
}

func judge(b *testing.B, what string, got float64, relation string, want float64, met bool) {
	b.Helper()
	if want == 0 {
		fmt.Printf("  %s: %.2f\n", what, got)
		return
	}
	folder, err := os.Getwd()
	require.NoError(b, err)
	figure := figures.Figure{
		Benchmark: filepath.Base(folder) + "/" + strings.TrimPrefix(name(b), "Benchmark"),
		What:      what, Got: got, Target: fmt.Sprintf("%s %g", relation, want), Verdict: "met",
	}
	if testing.Short() {
		figure.Verdict = "not judged under -short"
	} else if !met {
		figure.Verdict = "MISSED"
	}
	fmt.Printf("  %s: %.2f (target %s: %s)\n", what, got, figure.Target, figure.Verdict)
	require.NoError(b, figures.Append(figure))
}
