package transport

// Colocate returns the lowest n for which key(n) lies in the Cluster slot of
// anchor, so that one script may use both. It is for keys that must sit beside one
// whose name is not ours to choose. key must put n in its hash tag. The search
// takes about 16,000 steps.
func Colocate(anchor string, key func(n int) string) int {
	n := 0
	for want := slot(anchor); slot(key(n)) != want; {
		n++
	}
	return n
}
