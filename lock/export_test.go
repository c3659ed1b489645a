package lock

// Claims returns how many acquisitions the Locker still keeps in memory.
func (l *Locker) Claims() int { return len(l.manager.registry.snapshot()) }
