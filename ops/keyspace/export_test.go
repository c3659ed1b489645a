package keyspace

// Judge returns the findings on a server with this INFO, in a Cluster with so many slots unserved.
func Judge(info string, unserved int) []Finding {
	var e exam
	e.parseInfo(info)
	return conclude([]exam{e}, unserved).Findings
}
