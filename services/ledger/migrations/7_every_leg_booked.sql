-- This changes no table. It takes the place of script 5, and is applied once `upgrade.rs` has priced
-- every old leg and put each leg of unknown cost under review. That work needs script 6.
SELECT 1;
