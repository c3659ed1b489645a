package keyspace

// Judge returns the findings on a server with this INFO, in a Cluster with so many slots unserved.
func Judge(info string, unserved int) []Finding {
	var c nodeCheck
	c.parseInfo(info)
	return conclude([]nodeCheck{c}, unserved).Findings
}
