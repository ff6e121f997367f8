//! Reads a trace from rocprofv3's `ui_output` folder, which holds the results of AMD's decoder as
//! JSON. A run that has only a listing is read here too, as a folder with no files.
//!
//! | File | Content | Module |
//! |---|---|---|
//! | `filenames.json`, `snapshots.json` | An index, and copies of the source files | `folder` |
//! | `se0_sm1_sl2_wv3.json` | One wave and its events | `waves` |
//! | `occupancy.json` | The start and the end of every wave | `lifetimes` |
//! | `realtime.json`, and others | Clocks, counters and markers | `records` |

mod folder;
mod lifetimes;
mod read;
mod records;
mod waves;

pub(super) use self::folder::read_metadata;
pub(super) use self::read::read;
pub(super) use self::waves::wave_files;
