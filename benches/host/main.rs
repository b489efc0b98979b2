//! The cells and losses, on the machine that runs `cargo bench`.

mod cells;
mod int8;
mod losses;
mod timing;

fn main() {
    let mut criterion = timing::criterion();
    cells::all(&mut criterion);
    int8::all(&mut criterion);
    losses::all(&mut criterion);
    criterion.final_summary();
}
