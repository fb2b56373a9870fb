// A copy between planes of which `from` runs down the columns and `to` along the rows.

KERNEL {
  OFFSETS;
  SHARED STORED_OF(to) tile[TILE][TILE + 1];
  const Index across = DIVIDE_UP(columns, TILE);
  const Index down = DIVIDE_UP(rows, TILE);
  const Index left = GROUP % across * TILE;
  const Index top = GROUP / across % down * TILE;
  LOCATE_plane(GROUP / across / down);
  const int lane = THREAD % TILE;
  for (int i = THREAD / TILE; i < TILE; i += THREADS / TILE) {
    if (top + lane < rows && left + i < columns)
      tile[i][lane] = from[from_plane + top + lane + (left + i) * from_column];
  }
  BARRIER;
  for (int i = THREAD / TILE; i < TILE; i += THREADS / TILE) {
    if (top + i < rows && left + lane < columns)
      to[to_plane + (top + i) * to_row + (left + lane) * to_column] = tile[lane][i];
  }
}
