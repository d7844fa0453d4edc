-- This changes no table. It is applied once `upgrade.rs` has priced every old leg, and has put
-- each leg of unknown cost under review.
SELECT 1;
